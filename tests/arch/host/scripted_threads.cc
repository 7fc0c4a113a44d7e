// How a ScriptedKernel's threads go through their calls.

#include <gtest/gtest.h>
#include <sched.h>

#include <array>
#include <bit>
#include <cerrno>

#include "arch/linux/seccomp/bpf_interpreter.h"
#include "tests/arch/host/scripted_kernel.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;
using Thread = ScriptedKernel::Thread;
using Place = Thread::Place;

// Every call is made by one instruction, which ends here.
constexpr Address kAfterCall{0x1002};

constexpr auto kTimePerByte = 1ms;
constexpr auto kLookupTime = 400us;
constexpr auto kRenameTime = 100us;

const AbiTable& abi() { return abiTables().front(); }

void passInstruction(Registers& registers) {
  constexpr std::size_t kRip = 16;
  auto words = std::bit_cast<std::array<std::uint64_t, sizeof registers / 8>>(registers);
  words[kRip] = toNumber(kAfterCall);
  registers = std::bit_cast<Registers>(words);
}

ArgRegisters wordsOf(const ArgValues& args) { return std::bit_cast<ArgRegisters>(args); }

bool hasSignal(const Thread& thread) { return !thread.signals.empty() && thread.mask == 0; }
bool isWoken(const Thread& thread) { return thread.hasInterrupt || hasSignal(thread); }

}  // namespace

bool ScriptedKernel::advance(Thread& thread) {
  if (thread.stop || thread.place >= Place::Zombie) {
    return false;
  }
  if (thread.place == Place::Dying) {
    thread.place = Place::Zombie;
    signalTracer(thread.tid);
  } else if (thread.isKilled) {
    thread.place = Place::Dying;
    thread.sleepsIn.clear();
    thread.message = SIGKILL;
    if (thread.options.stopsAtEnd) {
      stopAt(thread, WaitEvent::Kind::Exiting);
    }
  } else if (thread.notification) {
    if (thread.isReceived || !isWoken(thread)) {
      return false;
    }
    thread.notification.reset();
    finishCall(thread, kRestartIfAsked);
  } else if (thread.place == Place::User) {
    enterCall(thread);
  } else if (thread.place == Place::Filter) {
    runFilterOn(thread);
  } else if (thread.place == Place::Call) {
    return runCall(thread);
  } else if (thread.place == Place::Return) {
    thread.place = Place::Signals;
    if (thread.isStepped) {
      stopAt(thread, WaitEvent::Kind::Call, CallStop::Kind::Exit);
    }
  } else {
    takeSignals(thread);
  }
  return true;
}

void ScriptedKernel::stopAt(Thread& thread, WaitEvent::Kind kind, CallStop::Kind call, int signal) {
  thread.stop = {.kind = kind, .tid = thread.tid, .signal = signal};
  thread.stopKind = call;
  thread.isStopTaken = false;
  thread.hasInterrupt = false;  // any stop stands in for it
  signalTracer(thread.tid);
}

void ScriptedKernel::enterCall(Thread& thread) {
  Registers& registers = thread.registers;
  if (thread.current && registers.instructionPointer() == kAfterCall) {
    EXPECT_EQ(registers.arguments(abi()), wordsOf(thread.current->args))
        << "the program finds its registers changed";
    EXPECT_EQ(thread.mask, 0U) << "the program finds its signals blocked";
    thread.results.push_back(registers.result());
    thread.current.reset();
    registers.setCallNumber(-1);
  }
  if (isWoken(thread)) {
    thread.place = Place::Signals;
    return;
  }
  if (!thread.current) {
    thread.current = thread.script.empty()
                         ? ScriptedCall{thread.tid == thread.pid ? Sys::exit_group : Sys::exit}
                         : thread.script.front();
    if (!thread.script.empty()) {
      thread.script.pop_front();
    }
    registers.setResult(findDirectCall(abi(), thread.current->id)->number);
    registers.setArguments(abi(), wordsOf(thread.current->args));
  }
  registers.setCallNumber(static_cast<int>(registers.result()));
  registers.setResult(-ENOSYS);
  passInstruction(registers);
  thread.place = Place::Filter;
  thread.hasMetTracer = false;
  if (thread.isStepped) {
    stopAt(thread, WaitEvent::Kind::Call, CallStop::Kind::Entry);
  }
}

void ScriptedKernel::runFilterOn(Thread& thread) {
  seccomp_data data{.nr = thread.registers.callNumber(), .arch = abi().auditArch};
  std::ranges::copy(thread.registers.arguments(abi()), std::begin(data.args));
  const std::uint32_t action = runFilter(filter_, data) & SECCOMP_RET_ACTION_FULL;
  if (data.nr == -1) {
    thread.place = Place::Return;
  } else if (action == SECCOMP_RET_USER_NOTIF) {
    thread.notification = Notification{.pid = static_cast<std::uint32_t>(thread.tid), .data = data};
    thread.isReceived = false;
  } else if (action == SECCOMP_RET_TRACE && !std::exchange(thread.hasMetTracer, true)) {
    stopAt(thread, WaitEvent::Kind::Call, CallStop::Kind::Seccomp);
  } else {
    thread.place = Place::Call;
  }
}

void ScriptedKernel::finishCall(Thread& thread, std::int64_t result) {
  thread.registers.setResult(result);
  thread.callStart.reset();
  thread.sleepsIn.clear();
  thread.place = Place::Return;
}

// True while the call has yet to take effect.
bool ScriptedKernel::sleepInCall(Thread& thread, Sys id) {
  const Clock::duration time = now_ - *thread.callStart;
  const ArgRegisters args = thread.registers.arguments(abi());
  std::int64_t resultIfWoken = kRestartIfAsked;
  if (id == Sys::epoll_wait && time < std::chrono::milliseconds(args[3])) {
    thread.sleepsIn = "ep_poll";
    resultIfWoken = -EINTR;
  } else if (id == Sys::write && time < static_cast<int>(args[2]) * kTimePerByte) {
    thread.sleepsIn = "pipe_write";
    resultIfWoken = time < kTimePerByte ? kRestartIfAsked : time / kTimePerByte;
  } else if (id == thread.current->id && !thread.current->sleepsIn.empty() &&
             !finished_.contains(thread.current->awaits)) {
    thread.sleepsIn = thread.current->sleepsIn;
  } else {
    return (id == Sys::openat && time < kLookupTime) || (id == Sys::rename && time < kRenameTime);
  }
  if (isWoken(thread)) {
    finishCall(thread, resultIfWoken);
  }
  return true;
}

bool ScriptedKernel::runCall(Thread& thread) {
  const Sys id = findAbiCall(abi(), thread.registers.callNumber(), 0)->id;
  thread.callStart = thread.callStart.value_or(now_);
  if (sleepInCall(thread, id)) {
    return thread.sleepsIn.empty();
  }
  onEffect(thread, id);
  ++finished_[id];
  const ArgRegisters args = thread.registers.arguments(abi());
  // A result that shows whether the call had its arguments.
  finishCall(thread, id == Sys::write || id == Sys::lseek ? static_cast<std::int64_t>(args[2]) : 0);
  if (id == Sys::fork || id == Sys::clone) {
    spawn(thread, (args[0] & CLONE_THREAD) != 0);
  } else if (id == Sys::execve) {
    thread.message = thread.tid;
    stopAt(thread, WaitEvent::Kind::Exec);
  } else if (id == Sys::exit_group) {
    kill(thread.tid);
  } else if (id == Sys::exit) {
    thread.isKilled = true;
  }
  return true;
}

void ScriptedKernel::spawn(Thread& parent, bool isThread) {
  const int tid = threads_.rbegin()->first + 1;
  Thread& child =
      threads_[tid] = {.tid = tid,
                       .pid = isThread ? parent.pid : tid,
                       .parentPid = parent.pid,
                       .script = {parent.current->child.begin(), parent.current->child.end()},
                       .current = parent.current,
                       .place = Place::Signals,
                       .registers = parent.registers,
                       .options = parent.options};
  child.hasInterrupt = true;
  parent.message = tid;
  stopAt(parent, WaitEvent::Kind::Fork);
}

// No signal has a handler, so each call that asks for it is restarted.
void ScriptedKernel::takeSignals(Thread& thread) {
  if (thread.hasInterrupt) {
    stopAt(thread, WaitEvent::Kind::Interrupt);
  } else if (hasSignal(thread)) {
    stopAt(thread, WaitEvent::Kind::Signal, CallStop::Kind::None, thread.signals.front());
    thread.signals.pop_front();
  } else {
    if (thread.registers.callNumber() >= 0 && isRestartCode(thread.registers.result())) {
      thread.registers.rewind(thread.registers.callNumber());
    }
    thread.place = Place::User;
  }
}

}  // namespace chaperone
