#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "chaperone/inspector.h"
#include "chaperone/rt_ifc.h"
#include "elf_file.h"

namespace chaperone::shred {

// The call-frame information of all the programs in the tree.
struct FrameTables {
  FileCache<std::shared_ptr<FrameTable>> files;
  std::map<std::string, std::shared_ptr<FrameTable>> images;  // of the kernel's vDSOs
};

// Walks the stacks of one process's paused threads, by call-frame information alone. libdw's own
// unwinder falls back on frame pointers, which lead from a coroutine into the frame that made it.
class Unwinder {
 public:
  Unwinder(const RtIfc& runtime, Inspector& process, FrameTables& tables)
      : runtime_(&runtime), process_(&process), tables_(&tables) {}

  // The lowest address of `stack` that is in use. Nothing unless an unbroken chain of frames leads
  // from the registers to the thread's entry frame, at the end of `stack`.
  std::optional<std::uint64_t> findLowestInUse(ThreadRegisters registers, MemoryRange stack);

  // Whether there is code at this address that has a frame, unlike a function's first instruction.
  bool isInsideFunction(std::uint64_t address, const ThreadRegisters& registers);

  // After a failure: the file whose code had no call-frame information, if that was the cause.
  [[nodiscard]] const std::string& fileWithoutTables() const { return fileWithoutTables_; }

 private:
  struct Module {
    Mapping mapping;
    std::shared_ptr<FrameTable> table;
  };
  struct Location {
    std::uint64_t number;
    bool isValue;  // otherwise the address of one
  };

  FrameTable::Frame frameReturnedTo(std::uint64_t address);
  FrameTable::Frame frameAt(std::uint64_t address);
  std::shared_ptr<FrameTable> tableOf(const Mapping& mapping);
  std::optional<ThreadRegisters> callerOf(const ThreadRegisters& callee, Dwarf_Frame* frame,
                                          int returnColumn);
  std::optional<Location> evaluate(std::span<const Dwarf_Op> program,
                                   const ThreadRegisters& registers, std::uint64_t frameAddress);
  std::optional<std::uint64_t> wordAt(std::uint64_t address, std::uint32_t size);

  const RtIfc* runtime_;
  Inspector* process_;
  FrameTables* tables_;
  std::vector<Module> modules_;
  std::string fileWithoutTables_;
  std::uint64_t windowStart_ = 0;
  std::string window_;  // the stack memory that was read last
};

}  // namespace chaperone::shred
