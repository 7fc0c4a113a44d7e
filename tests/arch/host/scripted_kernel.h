#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "arch/linux/host/kernel.h"
#include "arch/linux/seccomp/filter_compiler.h"

namespace chaperone {

// One call of a scripted program.
struct ScriptedCall {
  Sys id;
  ArgValues args{};
  std::vector<ScriptedCall> child;  // what the new task of a fork or a clone does

  // It sleeps there until some thread has finished a call of `awaits`.
  std::string sleepsIn;
  Sys awaits = Sys::unknown;
};

using Script = std::vector<ScriptedCall>;

// Linux on x86-64, as far as a tracer can tell, in virtual time. Each request of the backend's is
// one step, before which the threads may move on a little; the seed decides which of them do.
class ScriptedKernel final : public Kernel {
 public:
  // Above PID_MAX_LIMIT, so that nothing can reach a real process by these ids.
  static constexpr int kFirstPid = 5'000'000;

  struct Thread {
    enum class Place : std::uint8_t { User, Filter, Call, Return, Signals, Dying, Zombie, Reaped };

    int tid = 0;
    int pid = 0;
    int parentPid = 0;
    std::deque<ScriptedCall> script;
    std::optional<ScriptedCall> current;
    std::vector<std::int64_t> results;  // as the program saw them

    Place place = Place::User;
    Registers registers;
    TraceOptions options;
    bool isStepped = false;
    bool isKilled = false;
    bool hasInterrupt = false;
    std::deque<int> signals;
    std::uint64_t mask = 0;

    std::optional<WaitEvent> stop;
    bool isStopTaken = false;
    CallStop::Kind stopKind = CallStop::Kind::None;
    int message = 0;
    bool hasMetTracer = false;  // so the filter's SECCOMP_RET_TRACE now allows
    std::optional<Notification> notification;
    bool isReceived = false;

    std::optional<Clock::time_point> callStart;
    std::string sleepsIn;
  };

  ScriptedKernel(const Script& script, unsigned seed);

  void install(BpfProgram filter) { filter_ = std::move(filter); }
  void atStep(unsigned step, std::function<void()> action) { planned_[step] = std::move(action); }
  void atTime(Clock::duration time, std::function<void()> action);
  void askToQuit() { isAskedToQuit_ = true; }
  void kill(int tid);  // its whole process, if there is one by now
  void raise(int tid, int signal) { threads_.at(tid).signals.push_back(signal); }

  [[nodiscard]] unsigned steps() const { return steps_; }
  [[nodiscard]] Clock::duration elapsed() const { return now_.time_since_epoch(); }
  [[nodiscard]] const std::map<int, Thread>& threads() const { return threads_; }

  // Called when a call takes effect.
  std::function<void(const Thread&, Sys)> onEffect = [](const Thread&, Sys) {};

  int seize(int tid, TraceOptions options) override;
  void interrupt(int tid) override;
  void setOptions(int tid, TraceOptions options) override;
  void resume(int tid, RunUntil next, int signal) override;
  bool detach(int tid) override;
  std::optional<CallStop> callStop(int tid) override;
  std::optional<Registers> registers(int tid) override;
  void setRegisters(int tid, const Registers& registers) override;
  std::optional<int> eventMessage(int tid) override;
  std::optional<siginfo_t> signalInfo(int tid) override;
  bool hasBeenKilled(int tid) override;
  std::optional<std::uint64_t> signalMask(int tid) override;
  void setSignalMask(int tid, std::uint64_t mask) override;
  void recallCall(int /*tid*/, Registers& /*registers*/,
                  std::optional<std::uint64_t> /*firstArgument*/) override {}
  void killProcess(int pid) override;
  bool signalThread(int pid, int tid, int signal) override;
  std::optional<WaitEvent> takeStop(int tid) override;
  std::optional<WaitEvent> peekEnd(int tid) override;
  std::optional<WaitEvent> peekAny() override;
  void reap(int tid) override;
  bool isOurs(int tid) override;
  std::optional<siginfo_t> awaitSignal(Deadline deadline) override;
  bool awaitChildSignal(Clock::duration patience) override;
  [[nodiscard]] bool hasListener() const override { return hasNotifications(filter_); }
  Pending awaitInput(Deadline deadline, std::span<const int> others) override;
  std::optional<Notification> receive() override;
  bool reply(const Notification& notification, std::optional<std::int64_t> result) override;
  void endExchange() override {}
  std::string procFile(int tid, std::string_view name) override;
  bool isDying(int tid) override;
  char stateOf(int tid) override;
  Clock::time_point now() override { return now_; }
  void sleep(Clock::duration time) override;
  bool hasIdleProcessor() override { return polls_; }

 private:
  // In scripted_kernel.cc: the tracer's side.
  void step();
  void waitUntil(Deadline deadline, const std::function<bool()>& isOver);
  Thread& named(int tid);
  Thread* stopped(int tid);
  [[nodiscard]] bool hasVisibleEnd(const Thread& thread) const;

  // In scripted_threads.cc: the program's side. True if the thread could move.
  bool advance(Thread& thread);
  void enterCall(Thread& thread);
  void runFilterOn(Thread& thread);
  bool runCall(Thread& thread);
  bool sleepInCall(Thread& thread, Sys id);
  void finishCall(Thread& thread, std::int64_t result);
  void takeSignals(Thread& thread);
  void spawn(Thread& parent, bool isThread);
  void stopAt(Thread& thread, WaitEvent::Kind kind, CallStop::Kind call = CallStop::Kind::None,
              int signal = SIGTRAP);
  void signalTracer(int tid) { childSignal_ = childSignal_.value_or(tid); }

  std::map<int, Thread> threads_;
  std::map<Sys, int> finished_;
  BpfProgram filter_;
  std::minstd_rand random_;
  bool polls_;
  unsigned steps_ = 0;
  Clock::time_point now_;
  std::map<unsigned, std::function<void()>> planned_;
  std::multimap<Clock::time_point, std::function<void()>> timed_;
  std::optional<int> childSignal_;  // they coalesce
  bool isAskedToQuit_ = false;
};

}  // namespace chaperone
