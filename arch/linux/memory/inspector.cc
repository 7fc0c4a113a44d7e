#include "arch/linux/memory/inspector.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "arch/linux/abi/frame_layout.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/memory/program_start.h"
#include "arch/linux/memory/space_files.h"
#include "arch/linux/task/thread_pause.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

constexpr int kHex = 16;

// Those whose default action is "Core" in signal(7).
constexpr std::array kCoreSignals{SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                  SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};

ThreadRegisters completed(ThreadRegisters registers, bool isInCall) {
  registers.isInCall = isInCall;
  registers.layout = frameLayout(registers.wordSize);
  return registers;
}

std::optional<ThreadRegisters> pauseUnnoticed(Task& thread) {
  if (!thread.isStopped() && (thread.schedulerState() == 'D' || sleepsWithoutRestart(thread))) {
    return std::nullopt;
  }
  const std::optional<Registers> registers = pauseThread(thread);
  if (!registers) {
    return std::nullopt;
  }
  // After an exec, the call's number outlives the instruction that made it.
  return completed(registers->view(),
                   registers->callNumber() >= 0 && !thread.is<phase::AtProgramStart>());
}

class TaskInspector final : public Inspector {
 public:
  TaskInspector(Task& task, bool mayChange) : task_(&task), files_(task), mayChange_(mayChange) {}

  std::vector<Mapping> mappings(MemoryRange within) override { return files_.mappings(within); }

  // Following such a link takes a capability, but reading it does not; see proc_pid_map_files(5).
  bool isStillMapped(const Mapping& mapping) override {
    const std::string link =
        fmt::format("map_files/{:x}-{:x}", mapping.range.begin, mapping.range.end);
    return !mapping.name.empty() && readProcLink(task_->tid(), link) == mapping.name;
  }

  std::vector<MemoryRange> writtenPages(MemoryRange within) override {
    PageCensus census = files_.census(files_.mappings(within), within);
    for (const MemoryRange& range : census.inherited) {
      include(census.own, range);
    }
    return intersect(census.own, {within});
  }

  std::uint64_t clear(std::span<const MemoryRange> ranges) override {
    requireRightTo("clear");
    return files_.clear(ranges);
  }

  std::string reachFile(const std::string& path) override {
    return fmt::format("/proc/{}/{}/{}", task_->tid(), path.starts_with('/') ? "root" : "cwd",
                       path);
  }

  std::string reachExecutable() override { return fmt::format("/proc/{}/exe", task_->tid()); }

  std::vector<ThreadFacts> threads() override {
    std::vector<ThreadFacts> found;
    for (Task* thread : task_->group().threads) {
      if (!thread->isExiting() && !thread->isGone()) {
        found.push_back({thread->tid(), stackOf(thread->state().history)});
      }
    }
    return found;
  }

  std::optional<std::uint64_t> activity(int tid) override {
    // Time on a processor and turns there; all zero where the kernel does not count.
    const std::string fields = threadOf(tid) != nullptr ? readProcFile(tid, "schedstat") : "";
    const std::uint64_t count = numberAt(fields, 0).value_or(0) + numberAt(fields, 2).value_or(0);
    return count != 0 ? std::optional(count) : std::nullopt;
  }

  std::optional<SleepPoint> sleepPoint(int tid) override {
    // "running", or a call and its arguments with these two behind them.
    const std::string line = threadOf(tid) != nullptr ? readProcFile(tid, "syscall") : "";
    const std::size_t last = line.rfind(" 0x");
    const std::size_t before = last == std::string::npos ? last : line.rfind(" 0x", last - 1);
    if (before == std::string::npos) {
      return std::nullopt;
    }
    const auto numberBehind = [&](std::size_t blank) {
      return numberAt(std::string_view(line).substr(blank + 3), 0, kHex).value_or(0);
    };
    return SleepPoint{numberBehind(before), numberBehind(last)};
  }

  std::optional<ThreadRegisters> pause(int tid) override {
    Task* thread = threadOf(tid);
    return thread != nullptr && foreignUsers(*thread).empty() ? pauseUnnoticed(*thread)
                                                              : std::nullopt;
  }

  std::optional<ThreadRegisters> registers() override {
    if (std::optional<ThreadRegisters> all = pauseUnnoticed(*task_)) {
      return all;
    }
    const std::optional<SleepPoint> point =
        task_->isGone() ? std::nullopt : sleepPoint(task_->tid());
    if (!point || point->programCounter == 0) {
      return std::nullopt;
    }
    return completed(registersAt(*point), true);
  }

  bool wouldDumpCore(int signal) override {
    if (std::ranges::find(kCoreSignals, signal) == kCoreSignals.end()) {
      return false;
    }
    const std::string status = task_->procFile("status");
    const std::uint64_t diverted = numberAt(fieldOf(status, "SigIgn"), 0, kHex).value_or(0) |
                                   numberAt(fieldOf(status, "SigCgt"), 0, kHex).value_or(0);
    return ((diverted >> (signal - 1)) & 1) == 0;
  }

  std::optional<ProgramStart> programStart() override { return readProgramStart(*task_); }

  std::optional<std::uint64_t> extendEnvironment(std::span<const std::string> entries) override {
    requireRightTo("extendEnvironment");
    return chaperone::extendEnvironment(*task_, entries);
  }

 private:
  void requireRightTo(std::string_view action) const {
    if (!mayChange_) {
      throw Error(fmt::format("a supervisor whose role is Observe cannot call {}()", action));
    }
  }

  [[nodiscard]] Task* threadOf(int tid) const {
    Task* thread = task_->tree().tasks.find(tid);
    return thread != nullptr && thread->pid() == task_->pid() ? thread : nullptr;
  }

  MemoryRange stackOf(const ThreadHistory& history) {
    if (history.stackLimit != 0 || history.stackEntry == 0) {
      return {history.stackLimit, history.stackEntry};
    }
    const std::vector<Mapping> around = mappings({history.stackEntry, history.stackEntry + 1});
    return around.empty() ? MemoryRange{} : MemoryRange{around[0].range.begin, history.stackEntry};
  }

  Task* task_;
  SpaceFiles files_;
  bool mayChange_;
};

}  // namespace

std::unique_ptr<Inspector> makeInspector(Task& task, bool mayChange) {
  return std::make_unique<TaskInspector>(task, mayChange);
}

}  // namespace chaperone
