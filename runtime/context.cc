#include "runtime/context.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "runtime/backend/restart_code.h"
#include "runtime/log/call_record.h"

namespace chaperone {
namespace {

constexpr std::int64_t kMaxTimerMilliseconds = std::int64_t{1} << 40;

// The coarse clocks move together, so their difference is exact if no tick comes between.
std::chrono::system_clock::time_point timeOfDayAt(Clock::time_point time) {
  const auto read = [](clockid_t clock) {
    timespec now{};
    ::clock_gettime(clock, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  };
  for (;;) {
    const auto steady = read(CLOCK_MONOTONIC_COARSE);
    const auto ofDay = read(CLOCK_REALTIME_COARSE);
    if (steady == read(CLOCK_MONOTONIC_COARSE)) {
      return std::chrono::system_clock::time_point(ofDay + (time.time_since_epoch() - steady));
    }
  }
}

}  // namespace

LayerPtr makeLayer(const Blueprint& blueprint, const Supervisor& original) {
  const RunningSupervisor running(blueprint.name());
  return std::make_shared<Layer>(Layer{&blueprint, blueprint.clone(original)});
}

Tracee& Context::tracee() const {
  if (tracee_ == nullptr) {
    throw Error("no process is left to act on");
  }
  return *tracee_;
}

PendingCall& Context::call() const {
  if (call_ == nullptr) {
    throw Error("there is no current call outside an entry or exit handler");
  }
  return *call_;
}

void Context::requireRightToAct(std::string_view action) const {
  if (layer_ && layer_->blueprint->role() == Role::Observe) {
    throw Error(fmt::format("a supervisor whose role is Observe cannot call {}()", action));
  }
}

bool Context::decide(std::string_view action, std::int64_t answer) {
  requireRightToAct(action);
  if (!isAtEntry()) {
    throw Error(fmt::format("{}() works only at the entry of a call", action));
  }
  if (isDecided()) {
    return false;
  }
  call_->answer = answer;
  return true;
}

void Context::abort(int error, std::string_view message, Where where) {
  if (error < 1 || error > kMaxErrno || readsAsRestartCode(-error, sizeof(std::int64_t))) {
    throw Error(fmt::format("abort({}) needs an errno, such as EPERM", error));
  }
  if (decide("abort", -error)) {
    call_->isDenied = true;
    report({Action::Deny, std::string(message), where, true}, -error);
  }
}

void Context::fake(std::int64_t value, std::string_view message, Where where) {
  if (isAtEntry() && readsAsRestartCode(value, call_->state.raw().wordSize)) {
    throw Error(fmt::format("fake({}) is one of the kernel's restart codes", value));
  }
  if (decide("fake", value) &&
      (!message.empty() || (!call_->state.turn().isLastWord && services_->log->wantsRewrites()))) {
    report({Action::Rewrite, std::string(message), where, true}, value);
  }
}

void Context::delay(std::int64_t microseconds) {
  requireRightToAct("delay");
  if (call_ == nullptr || !call_->isArriving) {
    throw Error("delay() works only in onArrival()");
  }
  call_->delay +=
      std::chrono::microseconds(std::clamp<std::int64_t>(microseconds, 0, kMaxTimerMilliseconds));
}

// The answer stands if the thread comes back without having been woken.
void Context::defer() {
  if (decide("defer", -EINTR)) {
    call_->isDeferred = true;
  }
}

OwnDescriptors& Context::ownDescriptors() const {
  if (services_->descriptors == nullptr) {
    throw Error("only the monitor can watch a descriptor");
  }
  return *services_->descriptors;
}

void Context::watchDescriptor(int fd) {
  if (::fcntl(fd, F_GETFD) < 0) {
    throw Error(fmt::format("watchDescriptor({}) needs an open descriptor", fd));
  }
  ownDescriptors().add(fd, *layer_->blueprint);
}

void Context::sendSignal(int signal) {
  requireRightToAct("sendSignal");
  if (signal < 1 || signal > SIGRTMAX) {
    throw Error(fmt::format("sendSignal({}) needs a signal, such as SIGTERM", signal));
  }
  tracee().sendSignal(signal);
}

void Context::kill(int signal, std::string_view message, Where where) {
  requireRightToAct("kill");
  if (signal < 1 || signal > SIGRTMAX) {
    throw Error(fmt::format("kill({}) needs a signal, such as SIGKILL", signal));
  }
  if (!isAtEntry() || !isDecided()) {
    killWith(signal, {Action::Kill, std::string(message), where});
  }
}

void Context::killTree(std::string_view message, Where where) {
  requireRightToAct("killTree");
  killWith(SIGKILL,
           {Action::Kill, std::string(message.empty() ? "killed the tree" : message), where});
  if (tracee_ != nullptr) {
    tracee_->killTree();
  }
}

void Context::killWith(int signal, const Event& event) {
  Event full = event;
  full.withCall = call_ != nullptr;
  full.details.push_back({"signal", symbolValue(signalName(signal))});
  if (full.message.empty()) {
    full.message = fmt::format("sent {}", signalName(signal));
  }
  if (call_ != nullptr && isBeforeCall()) {
    call_->answer = -EPERM;
    call_->isDenied = true;
  }
  report(full);
  if (tracee_ != nullptr) {
    tracee_->sendSignal(signal);
  }
}

void Context::fail(std::string_view cause) {
  killWith(SIGKILL, {Action::Kill, fmt::format("the supervisor failed: {}", cause)});
}

void Context::refuse(const ArgumentError& error) {
  if (isDecided()) {
    return;
  }
  call_->answer = -error.code();
  if (error.blame() == ArgumentError::Blame::Monitor) {
    call_->isDenied = true;
    report({Action::Deny, error.what(), {}, true}, call_->answer);
  }
}

void Context::handle(const ArgumentError& error) {
  if (layer_->blueprint->role() != Role::Confine) {
    if (error.blame() == ArgumentError::Blame::Monitor && !process_->warnedOfUnreadable) {
      process_->warnedOfUnreadable = true;
      report({.message = error.what()});
    }
  } else if (isBeforeCall()) {
    refuse(error);
  } else if (call_ == nullptr || call_->state.error() == 0) {
    // The call has had its effect, and its supervisor could not learn what that was.
    fail(error.what());
  }
}

void Context::prepareProcess() {
  if (layer_->blueprint->refusesDetachedFiles()) {
    tracee().refuseDetachedFiles();
  }
  if (layer_->blueprint->hidesVdso() && !process_->lacksVdso) {
    process_->lacksVdso = tracee().hideVdso();
    if (!process_->lacksVdso) {
      report(
          {.message = "until its next exec, the vDSO answers this process's clock calls unseen"});
    }
  }
}

void Context::switchTo(std::string_view supervisor, const Settings& settings) {
  const Blueprint& next = services_->catalog->configureOnce(supervisor, settings);
  if (next.role() == Role::Confine && !services_->confining) {
    throw Error(fmt::format(
        "cannot switch to {}, which confines, in a tree that began without the guards for that; "
        "give {} the role Confine",
        next.name(), layer_->blueprint->name()));
  }
  const auto place = std::ranges::find(process_->layers, layer_);
  if (place != process_->layers.end()) {
    const LayerPtr successor = *place = makeLayer(next, next.prototype());
    tracee().watch(next.stops());
    tracee().watchMemory(process_->memoryWatch());
    Context(*services_, *process_, tracee_, successor).prepareProcess();
    Context(*services_, *process_, tracee_, successor).run([](Supervisor& object) {
      object.onSwitch();
    });
  }
}

void Context::setTimer(std::int64_t milliseconds) {
  layer_->timerPeriod = std::chrono::milliseconds(std::min(milliseconds, kMaxTimerMilliseconds));
  services_->processes->schedule(process_->pid, layer_);
}

void Context::report(const Event& event, std::optional<std::int64_t> answer) {
  // A call may be recorded just after we have looked for records, and before our next event.
  const Deadline past = tracee_ != nullptr ? tracee_->pastTime() : std::nullopt;
  services_->lastEventTime = past ? std::max(*past, services_->lastEventTime) : Clock::now();
  Record record{.time = timeOfDayAt(services_->lastEventTime),
                .pid = process_->pid,
                .exe = process_->executable,
                .supervisor = layer_ ? layer_->blueprint->name() : kMonitorName,
                .action = event.action,
                .message = event.message,
                .where = event.where,
                .details = event.details,
                .stack = event.stack,
                .display = event.display};
  if (call_ != nullptr) {
    record.tid = tid();
    call_->state.turn().hasReportedRewrite |= event.action == Action::Rewrite;
    if (event.withCall) {
      addCall(record, call_->state, event.bufferLimit, answer);
    }
  }
  services_->log->write(record);
}

}  // namespace chaperone
