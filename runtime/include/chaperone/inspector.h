#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// A process's memory and threads, beyond the arguments of its calls. See
// docs/memory-and-threads.md.

namespace chaperone {

// The program's addresses from `begin` up to, but not including, `end`.
struct MemoryRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] constexpr bool empty() const { return begin >= end; }
  [[nodiscard]] constexpr std::uint64_t size() const { return empty() ? 0 : end - begin; }
  [[nodiscard]] constexpr bool contains(std::uint64_t address) const {
    return begin <= address && address < end;
  }
  bool operator==(const MemoryRange&) const = default;
};

inline constexpr MemoryRange kAllMemory{0, std::uint64_t{1} << 63};

struct Mapping {
  MemoryRange range;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  std::uint64_t offset = 0;  // in the file
  std::uint64_t inode = 0;   // 0 if there is no file
  std::string name;          // a path, a label such as "[heap]", or nothing
  std::uint64_t device = 0;
};

// Memory that is about to go back to the system: the argument of Supervisor::onRelease().
struct Release {
  enum class Cause : std::uint8_t { Call, Exec, End };

  Cause cause = Cause::Call;

  // What the process has written, and what nothing will read again. The hook may overwrite it; if
  // the call then fails, the contents are put back.
  std::vector<MemoryRange> ranges;
};

struct ThreadFacts {
  int tid = 0;

  // The stack that it was started on, up to its first stack pointer; empty if that is not known.
  // It may be running on another.
  MemoryRange stack;
};

// Where a sleeping thread entered the kernel.
struct SleepPoint {
  std::uint64_t stackPointer = 0;
  std::uint64_t programCounter = 0;

  bool operator==(const SleepPoint&) const = default;
};

// What an instruction set's conventions say of frames, beyond call-frame information.
struct FrameLayout {
  std::size_t framePointer = 0;             // its DWARF number
  std::optional<std::size_t> linkRegister;  // likewise; nothing if a call pushes its return address
  std::uint64_t codeBits = ~std::uint64_t{0};  // of a return address; the rest may be a signature

  // Where a handler's way back has no call-frame information: its first word of code, and how far
  // above the stack pointer the interrupted registers lie, followed by the program counter.
  std::optional<std::uint64_t> signalReturnCode;
  std::uint32_t signalContext = 0;
};

// Enough of a thread's registers to unwind its stack.
struct ThreadRegisters {
  std::vector<std::uint64_t> values;  // by DWARF number
  std::size_t stackPointer = 0;       // its index in `values`
  std::uint64_t programCounter = 0;
  std::uint32_t wordSize = 0;
  std::uint32_t redZone = 0;  // bytes below the stack pointer that a function may use
  bool isInCall = false;      // so the program counter is behind the instruction that made it
  FrameLayout layout;
};

// What a new program finds before its first instruction.
struct ProgramStart {
  std::uint32_t wordSize = 0;
  bool isPrivileged = false;  // set-uid or the like, so its loader distrusts the environment
  std::vector<std::string> environment;
  std::vector<std::string> arguments;
};

// RtIfc::inspect() gives one, which is valid while the hook runs. Where the monitor may not look at
// the process, the methods throw ArgumentError.
class Inspector {
 public:
  Inspector() = default;
  Inspector(const Inspector&) = delete;
  Inspector(Inspector&&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  Inspector& operator=(Inspector&&) = delete;
  virtual ~Inspector() = default;

  // The mappings that overlap a range, whole and in order.
  [[nodiscard]] virtual std::vector<Mapping> mappings(MemoryRange within) = 0;

  // Whether a file that mappings() has shown is still mapped at those bounds, under that name.
  // Its cost does not grow with the map. False also if we cannot tell.
  [[nodiscard]] virtual bool isStillMapped(const Mapping& mapping) = 0;

  // The private pages that the process has written, or has inherited so at a fork. Untouched
  // address space costs next to nothing.
  [[nodiscard]] virtual std::vector<MemoryRange> writtenPages(MemoryRange within) = 0;

  // Writes zeros, also to private pages that the program has protected. Returns the bytes cleared.
  virtual std::uint64_t clear(std::span<const MemoryRange> ranges) = 0;

  // A name by which the supervisor can open a file as the process sees it, or its executable.
  [[nodiscard]] virtual std::string reachFile(const std::string& path) = 0;
  [[nodiscard]] virtual std::string reachExecutable() = 0;

  // `stack` is known only to a supervisor that has set Setup::memory().stacks.
  [[nodiscard]] virtual std::vector<ThreadFacts> threads() = 0;

  // These two do not disturb the thread. The count changes whenever it has run.
  [[nodiscard]] virtual std::optional<std::uint64_t> activity(int tid) = 0;
  [[nodiscard]] virtual std::optional<SleepPoint> sleepPoint(int tid) = 0;

  // Stops a thread until the hook returns; a call that it sleeps in goes on unharmed. Nothing if
  // that cannot be done just now, or if another process shares the memory, as after vfork.
  [[nodiscard]] virtual std::optional<ThreadRegisters> pause(int tid) = 0;

  // Of the thread whose hook is running, which is paused if need be, also after vfork. If it sleeps
  // where a pause would be noticed, all but its SleepPoint reads as 0.
  [[nodiscard]] virtual std::optional<ThreadRegisters> registers() = 0;

  // In onSignal(): whether this signal would end the process with a core dump, limits allowing.
  [[nodiscard]] virtual bool wouldDumpCore(int signal) = 0;

  // In onExec(); nothing at an attach, when the program is already running.
  [[nodiscard]] virtual std::optional<ProgramStart> programStart() = 0;

  // In onExec(): appends entries to the new program's environment. They follow each other in its
  // memory, from the address returned. Nothing if there is no room, or at an attach.
  virtual std::optional<std::uint64_t> extendEnvironment(std::span<const std::string> entries) = 0;
};

}  // namespace chaperone
