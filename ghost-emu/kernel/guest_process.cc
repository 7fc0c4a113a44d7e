#include "ghost-emu/kernel/guest_process.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

#include "chaperone/supervisor.h"
#include "ghost-emu/kernel/owned_futexes.h"
#include "ghost-emu/kernel/record_files.h"
#include "ghost-emu/loader/loader.h"
#include "runtime/base/write_fully.h"

namespace chaperone::ghost {
namespace {

std::string ownPath() {
  std::array<char, PATH_MAX> path{};
  if (::readlink("/proc/self/exe", path.data(), path.size() - 1) < 0) {
    throw Error(std::string("cannot read /proc/self/exe: ") + std::strerror(errno));
  }
  return path.data();
}

}  // namespace

GuestProcess::GuestProcess(Options chosen, const ElfFile& program)
    : options(std::move(chosen)),
      emulator(ownPath()),
      executable(canonicalPath(program.path)),
      memory(program.is64),
      sysroot(options.sysroot, program.is64),
      supervision(options, memory, emulator, executable),
      hasRecordFiles(holdsRecordFile()) {}

GuestThread& GuestProcess::load(ElfFile program, const std::vector<std::string>& environment) {
  const SignalSet mask = blockHostSignalsAndFaults();
  const SignalSet ignored = prepareHostSignals();
  for (int signal = 1; signal <= kSignalCount; ++signal) {
    actions_[signal - 1].handler =
        (ignored & signalBit(signal)) != 0 ? kIgnoreHandler : kDefaultHandler;
  }
  GuestThread& thread = addThread();
  thread.inbox.open(~SignalSet{0});
  const LoadedProgram loaded =
      loadProgram(memory, program, sysroot, options.arguments, environment);
  program.descriptor.reset();
  break_ = firstBreak_ = loaded.programBreak;

  thread.cpu.reg(kSp) = loaded.stackPointer;
  thread.cpu.jumpTo(loaded.entry);
  thread.inbox.setMask(mask);
  supervision.announceExec();
  return thread;
}

GuestThread& GuestProcess::addThread() {
  const std::scoped_lock lock(mutex_);
  const auto index = static_cast<std::size_t>(
      std::ranges::find(threads_, nullptr, &std::unique_ptr<GuestThread>::get) - threads_.begin());
  threads_.resize(std::max(threads_.size(), index + 1));
  return *(threads_[index] = std::make_unique<GuestThread>(*this, index));
}

void GuestProcess::removeThread(GuestThread& thread) {
  const std::scoped_lock lock(mutex_);
  ofEndedThreads_.add(thread.cpu);
  threads_[thread.index].reset();
}

void GuestProcess::runThread(GuestThread& thread) {
  thread.run();
  releaseRobustFutexes(thread);
  SignalInbox::close();
  const int code = *thread.exitCode;
  const std::uint64_t futex = thread.clearedAtExit;
  removeThread(thread);
  if (const std::uint32_t zero = 0; futex != 0 && memory.write(futex, &zero, sizeof zero)) {
    ::syscall(SYS_futex, memory.base() + futex, FUTEX_WAKE, 1, nullptr, nullptr, 0);
  }
  std::unique_lock lock(mutex_);
  if (std::ranges::all_of(threads_, [](const auto& other) { return other == nullptr; })) {
    lock.unlock();
    exit(code);
  }
  blockHostSignalsAndFaults();
}

int GuestProcess::fork(GuestThread& caller) {
  const int parent = ::getpid();
  blockHostSignalsAndFaults();
  // In the order in which they nest, so that the child finds none held by a thread that it lacks.
  supervision.mutex().lock();
  mutex_.lock();
  memory.mutex().lock();
  const int child = ::fork();
  const int error = errno;
  if (child == 0) {
    // A recursive mutex knows its owner by an id that has just changed.
    std::construct_at(&memory.mutex());
    memory.keepOnly(caller.cpu);
    for (std::unique_ptr<GuestThread>& thread : threads_) {
      if (thread.get() != &caller) {
        std::ignore = thread.release();  // stopped at any point, so not fit to be destroyed
      }
    }
    ofEndedThreads_ = {};
    caller.cpu.instructions = 0;
    caller.cpu.windows.resetCounts();
    caller.inbox.clear();
    caller.clearedAtExit = 0;
    caller.robustList = 0;
    isEnding_ = false;
  } else {
    memory.mutex().unlock();
  }
  mutex_.unlock();
  supervision.mutex().unlock();
  caller.inbox.setMask(caller.inbox.mask());
  if (child == 0) {
    supervision.announceFork(parent);
    caller.cpu.windows.setObserver(supervision.observer());
  }
  return child < 0 ? -error : child;
}

void GuestProcess::Totals::add(const Cpu& cpu) {
  instructions += cpu.instructions;
  windows.spills += cpu.windows.counts().spills;
  windows.fills += cpu.windows.counts().fills;
  windows.flushes += cpu.windows.counts().flushes;
}

void GuestProcess::finish(int code, int signal) {
  SignalInbox::close();
  while (isEnding_.exchange(true)) {
    ::pause();  // another thread is ending the process
  }
  supervision.announceEnd({.exitCode = code, .signal = signal});
  if (!options.printsStatistics) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  Totals totals = ofEndedThreads_;
  for (const std::unique_ptr<GuestThread>& thread : threads_) {
    if (thread) {
      totals.add(thread->cpu);
    }
  }
  writeFully(STDERR_FILENO, "ghost-emu: " + std::to_string(totals.instructions) +
                                " instructions, " + std::to_string(totals.windows.spills) +
                                " spills, " + std::to_string(totals.windows.fills) + " fills, " +
                                std::to_string(totals.windows.flushes) + " flushed windows\n");
}

void GuestProcess::exit(int code) {
  finish(code & 0xff, 0);
  ::_exit(code);
}

void GuestProcess::die(int signal) {
  finish(0, signal);
  dieOf(signal);
}

SignalAction GuestProcess::action(int signal) const {
  const std::scoped_lock lock(mutex_);
  return actions_.at(signal - 1);
}

void GuestProcess::setAction(int signal, const SignalAction& action) {
  const std::scoped_lock lock(mutex_);
  actions_.at(signal - 1) = action;
  setHostAction(signal, action.handler,
                ((action.flags & SignalAction::kNoChildStop) != 0 ? SA_NOCLDSTOP : 0) |
                    ((action.flags & SignalAction::kNoChildWait) != 0 ? SA_NOCLDWAIT : 0));
}

std::uint64_t GuestProcess::moveBreak(std::uint64_t wanted) {
  const std::scoped_lock lock(mutex_);
  if (wanted < firstBreak_ || wanted >= memory.size()) {
    return break_;
  }
  const std::uint64_t oldEnd = pageUp(break_);
  const std::uint64_t newEnd = pageUp(wanted);
  if (newEnd < oldEnd) {
    memory.unmap(newEnd, oldEnd - newEnd);
  } else if (newEnd > oldEnd &&
             memory.map({oldEnd, newEnd - oldEnd, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, MapRequest::Place::NoReplace}) < 0) {
    return break_;
  }
  return break_ = wanted;
}

}  // namespace chaperone::ghost
