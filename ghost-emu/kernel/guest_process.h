#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "ghost-emu/kernel/core_limit.h"
#include "ghost-emu/kernel/guest_thread.h"
#include "ghost-emu/loader/elf_file.h"
#include "ghost-emu/loader/sysroot.h"
#include "ghost-emu/options.h"
#include "ghost-emu/supervision.h"

namespace chaperone::ghost {

// What a guest's threads share, of the state that the host's kernel does not keep for it.
class GuestProcess {
 public:
  // These two throw Error. Returns the first thread.
  GuestProcess(Options chosen, const ElfFile& program);
  GuestThread& load(ElfFile program, const std::vector<std::string>& environment);

  // A thread that nothing runs yet. Call runThread() on the host thread that is to, or else
  // removeThread().
  GuestThread& addThread();
  void runThread(GuestThread& thread);
  void removeThread(GuestThread& thread);

  // Returns the child's pid, 0 in the child, or -errno.
  int fork(GuestThread& caller);

  [[noreturn]] void exit(int code);
  [[noreturn]] void die(int signal);

  [[nodiscard]] SignalAction action(int signal) const;
  void setAction(int signal, const SignalAction& action);

  std::uint64_t moveBreak(std::uint64_t wanted);

  CoreLimit coreLimit;  // before any key exists
  Options options;
  std::string emulator;
  std::string executable;
  AddressSpace memory;
  Sysroot sysroot;
  Supervision supervision;

  // Set once they may matter, to spare other programs a check.
  std::atomic<bool> hasRecordFiles;               // see record_files.h
  std::atomic<bool> hasShortenedOffsets = false;  // of directory entries

 private:
  struct Totals {
    std::uint64_t instructions = 0;
    WindowCounts windows;

    void add(const Cpu& cpu);
  };

  void finish(int code, int signal);

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<GuestThread>> threads_;  // by index; null where one has ended
  std::array<SignalAction, kSignalCount> actions_{};
  std::uint64_t firstBreak_ = 0;
  std::uint64_t break_ = 0;
  Totals ofEndedThreads_;
  std::atomic<bool> isEnding_ = false;
};

}  // namespace chaperone::ghost
