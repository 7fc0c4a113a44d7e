#include "arch/linux/recording/recorder.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/recording/plans.h"
#include "runtime/base/fast_paths.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

// Setting a process up takes some stops itself, which a short one would not win back.
constexpr std::uint64_t kStopsBeforeStub = 128;

constexpr Clock::duration kSoonestLook = 200us;
constexpr Clock::duration kLatestLook = 8ms;

// A range that starts elsewhere and is shorter would reach our pages only through memory that the
// program never had.
constexpr std::int64_t kLongRange = std::int64_t{512} << 20;
constexpr std::array kRangeCalls{Sys::munmap, Sys::mprotect, Sys::pkey_mprotect, Sys::madvise,
                                 Sys::mremap};

std::uint64_t stopsBeforeStub() {
  const char* setting = std::getenv("CHAPERONE_RECORD_AFTER");
  return setting != nullptr ? numberAt(setting).value_or(0) : kStopsBeforeStub;
}

bool isThreat(const RawCall& call, const StubCode& code) {
  const auto meets = [&](std::size_t start, std::size_t size) {
    return code.overlaps(static_cast<std::uint64_t>(call.args.at(start)),
                         static_cast<std::uint64_t>(call.args.at(size)));
  };
  if (call.id == Sys::prctl) {
    return call.args[0] == PR_SET_SYSCALL_USER_DISPATCH;
  }
  if (call.id == Sys::memfd_secret) {
    return true;  // the stub could read what the monitor is not meant to
  }
  if (call.id == Sys::mmap) {
    return (call.args[3] & MAP_FIXED) != 0 && meets(0, 1);
  }
  return (std::ranges::count(kRangeCalls, call.id) > 0 && meets(0, 1)) ||
         (call.id == Sys::mremap && (call.args[3] & MREMAP_FIXED) != 0 && meets(4, 2));
}

// The stub has one set of registers, so the thread must have its memory to itself. A filter of the
// program's would see the stub's own calls, and a thread that is stepped would stop for them.
bool mayRecordNow(Task& task) {
  const ThreadGroup& group = task.group();
  return group.threads.size() == 1 && group.memory.recording.use_count() == 1 &&
         !group.memory.recording->isOver && group.coverage.mayRecord &&
         !group.coverage.hasOwnFilter() && !group.memory.memoryFile && !task.state().unfiltered &&
         !task.state().restart.needsSteps() && !task.isGone();
}

void endRecording(const Task& task, Recording& recording) {
  recording.isOver = true;
  if (recording.ring) {
    recording.ring->close();
  }
  removeDetours(task, recording.code);
}

// As when another process cuts short a file that the program has mapped.
bool isFault(const Task& task, const WaitEvent& event) {
  return event.kind == WaitEvent::Kind::Signal &&
         (event.signal == SIGSEGV || event.signal == SIGBUS) &&
         task.kernel().signalInfo(task.tid()).value_or(siginfo_t{}).si_code > 0;
}

}  // namespace

std::unique_ptr<Recorder> Recorder::make(Tree& tree, const Demands::Recordable& demands) {
  if (stubCode().empty() || tree.mayRelay || !isOn(FastPath::Recording)) {
    return nullptr;
  }
  auto recorder = std::make_unique<Recorder>(tree, demands);
  return recorder->rights_.calls.empty() ? nullptr : std::move(recorder);
}

Recorder::Recorder(Tree& tree, const Demands::Recordable& demands)
    : tree_(&tree),
      plans_(makePlans(demands.calls, demands.bytes)),
      rights_{stub::kCodeAddress, stub::kCodeSize, callsOfStub(plans_), demands.guarded},
      logName_(readProcLink(::getpid(), "fd/" + std::to_string(demands.logDescriptor))),
      stopsBeforeStub_(stopsBeforeStub()) {
  rights_.guarded.add(threats());
}

Subscription Recorder::threats() {
  Subscription calls;
  const auto addRange = [&](Sys call, std::uint8_t start, std::uint8_t size, Condition condition) {
    condition.push_back(
        {start, Compare::Equal, stub::kZoneOffset, stub::kZoneSpacing - stub::kZoneSize});
    calls.add(call, condition);
    condition.back() = {start, Compare::Below, stub::kZoneOffset};
    calls.add(call, condition);
    condition.back() = {size, Compare::NotBelow, kLongRange};
    calls.add(call, condition);
  };
  for (const Sys call : kRangeCalls) {
    addRange(call, 0, 1, {});
  }
  addRange(Sys::mmap, 0, 1, {{3, Compare::NotEqual, 0, MAP_FIXED}});
  addRange(Sys::mremap, 4, 2, {{3, Compare::NotEqual, 0, MREMAP_FIXED}});
  calls.add(Sys::memfd_secret);
  calls.add(Sys::prctl, {{0, Compare::Equal, PR_SET_SYSCALL_USER_DISPATCH}});
  return calls;
}

// All rings, so that what one process did before another's stop is reported before it.
void Recorder::catchUp(WaitEvent& event) {
  Task* task = event.isStop() || event.kind == WaitEvent::Kind::Ended ? tree_->tasks.find(event.tid)
                                                                      : nullptr;
  Recording* recording = task != nullptr ? task->group().memory.recording.get() : nullptr;
  if (active_.empty() && (recording == nullptr || !recording->code.isMapped)) {
    return;
  }
  lastLook_ = Clock::now();
  mayHaveReports_ = true;
  const RingReader* own = recording != nullptr ? recording->ring.get() : nullptr;
  for (const std::shared_ptr<RingReader>& ring : active_) {
    if (event.kind == WaitEvent::Kind::Quit) {
      ring->close();  // this look is our last
    }
    if (ring.get() != own || ring->tid() != event.tid) {
      ring->look(lastLook_);
    }
  }
  if (recording != nullptr) {
    lookAtStopped(*task, *recording, event);
  }
}

void Recorder::lookAtStopped(Task& task, Recording& recording, WaitEvent& event) {
  RingReader* ring =
      recording.ring && recording.ring->tid() == task.tid() ? recording.ring.get() : nullptr;
  const bool isCall = event.kind == WaitEvent::Kind::Call;
  const bool mayBeInOurCode = event.kind == WaitEvent::Kind::Signal ||
                              event.kind == WaitEvent::Kind::Interrupt ||
                              (isCall && ring != nullptr && ring->shared().isBusy != 0);
  std::optional<Registers> registers =
      mayBeInOurCode && recording.code.isMapped ? task.registers() : std::nullopt;
  const std::uint64_t place = registers ? toNumber(registers->instructionPointer()) : 0;
  const auto detour = std::ranges::find_if(recording.code.detours, [&](const Detour& one) {
    return place - one.trampoline < kTrampolineSize;
  });
  StubExit exit;
  if (place - stub::kCodeAddress < stub::kCodeSize) {
    exit = leaveStub(*registers, ring != nullptr ? &ring->shared() : nullptr, isCall);
    task.setRegisters(*registers);
    if (isFault(task, event)) {
      event = {.kind = WaitEvent::Kind::Interrupt, .tid = event.tid, .signal = SIGTRAP};
    }
  } else if (detour != recording.code.detours.end()) {
    leaveTrampoline(*registers, *detour);
    task.setRegisters(*registers);
  }
  if (ring == nullptr) {
    return;
  }
  activate(recording.ring);
  if (event.kind == WaitEvent::Kind::Ended || event.kind == WaitEvent::Kind::Exiting ||
      (mayBeInOurCode && recording.code.isMapped && !registers)) {
    ring->lookAtDead(lastLook_);
  } else {
    ring->lookAtStopped(lastLook_, exit);
  }
  if (event.kind == WaitEvent::Kind::Exec) {
    ring->lookAtDead(lastLook_);
  }
}

void Recorder::activate(const std::shared_ptr<RingReader>& ring) {
  if (std::ranges::count(active_, ring) == 0) {
    active_.push_back(ring);
  }
}

std::optional<Stop> Recorder::nextReport() {
  if (!mayHaveReports_) {
    return std::nullopt;
  }
  RingReader* earliest = nullptr;
  Clock::time_point time;
  for (const std::shared_ptr<RingReader>& ring : active_) {
    if (const Deadline next = ring->nextTime(); next && (earliest == nullptr || *next < time)) {
      earliest = ring.get();
      time = *next;
    }
  }
  if (earliest == nullptr) {
    dropIdleRings();
    return std::nullopt;
  }
  Stop report = earliest->takeNext();
  if (const auto* entry = std::get_if<stop::CallEntry>(&report)) {
    tree_->counts.noteRecorded(entry->call->id);
  }
  return report;
}

void Recorder::dropIdleRings() {
  mayHaveReports_ = false;
  std::erase_if(active_, [&](const std::shared_ptr<RingReader>& ring) {
    if (ring->isSpoiled()) {
      noteSpoiled(*ring);
    }
    return ring->isDormant() || ring->isSpoiled();
  });
}

// The thread may be running, so its detours go at its next stop.
void Recorder::noteSpoiled(const RingReader& ring) {
  Task* task = tree_->tasks.find(ring.tid());
  Recording* recording = task != nullptr ? task->group().memory.recording.get() : nullptr;
  if (recording != nullptr && !std::exchange(recording->isOver, true)) {
    tree_->notices.push_back({task->pid(), Action::Note,
                              "the process has overwritten the record of its calls, so some may be "
                              "missing here; from now on they all stop"});
    task->interrupt();
  }
}

Deadline Recorder::nextLook() const {
  Deadline next;
  for (const std::shared_ptr<RingReader>& ring : active_) {
    next = earlier(next,
                   lastLook_ + std::clamp(lastLook_ - ring->lastUse(), kSoonestLook, kLatestLook));
  }
  return next;
}

void Recorder::onExec(Task& task) { task.group().memory.recording = std::make_shared<Recording>(); }

void Recorder::onFork(Task& parent, Task& child) {
  const std::shared_ptr<Recording>& theirs = parent.group().memory.recording;
  std::shared_ptr<Recording>& own = child.group().memory.recording;
  if (!own && theirs) {
    own = std::make_shared<Recording>(Recording{.code = theirs->code, .isOver = theirs->isOver});
  } else if (own && own->ring) {
    own->ring->close();
  }
}

void Recorder::onEntry(Task& task) {
  Recording* recording = task.group().memory.recording.get();
  const SpelledCall& call = task.currentCall().original;
  if (recording == nullptr) {
    return;
  }
  if (isThreat(call.raw, recording->code)) {
    endRecording(task, *recording);
  }
  if (call.abi != &abiTables().front() || plans_.find(call.raw.number, call.words[1]) == nullptr ||
      ++recording->recordableStops <= stopsBeforeStub_ || !mayRecordNow(task) ||
      !sharesOurRoot(task)) {
    return;
  }
  try {
    if (!recording->ring) {
      recording->ring = std::make_shared<RingReader>(installRing(task, recording->code, plans_),
                                                     task.tracee(), plans_, logName_);
    }
    addDetour(task, recording->code);
  } catch (const Error&) {
    recording->isOver = true;
  }
}

void Recorder::beforeResume(Task& task) {
  Recording* recording = task.group().memory.recording.get();
  if (recording == nullptr || !recording->ring || recording->ring->tid() != task.tid()) {
    return;
  }
  if (recording->ring->isSpoiled() && recording->code.isMapped &&
      task.group().threads.size() == 1) {
    endRecording(task, *recording);
  }
  if (!task.isExiting() && mayRecordNow(task) && sharesOurRoot(task)) {
    recording->ring->open(Clock::now());
    activate(recording->ring);
  } else {
    recording->ring->close();
  }
}

void forbidRecording(ThreadGroup& group) {
  group.coverage.mayRecord = false;
  if (group.memory.recording && group.memory.recording->ring) {
    group.memory.recording->ring->close();
  }
}

}  // namespace chaperone
