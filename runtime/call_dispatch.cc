#include "runtime/call_dispatch.h"

#include <algorithm>
#include <cerrno>
#include <ranges>

#include "runtime/call/name_lookup.h"
#include "runtime/call/staging.h"

namespace chaperone {
namespace {

// Supervisors that keep rewriting each other's values get this many turns to agree.
constexpr int kMaxRecheckRounds = 8;

// Each check looks at every thread.
constexpr Clock::duration kLeastBetweenChecks = std::chrono::milliseconds(25);

bool isObserver(const PendingCall::Participant& participant) {
  return participant.layer->blueprint->role() == Role::Observe;
}

bool matches(const Subscription& subscription, const CallState& call) {
  return subscription.matches(call.raw().id, call.raw().args);
}

}  // namespace

Context CallDispatch::context(LayerPtr layer) const {
  return {*services_, *process_, tracee_, std::move(layer), call_};
}

void CallDispatch::enter(const RawCall& raw, EntryOptions options) {
  call_->state.begin(*tracee_, raw);
  call_->answer.reset();
  call_->isDenied = false;
  call_->awaitsExit = false;
  call_->isUnderWay = false;
  call_->participants.clear();
  for (const LayerPtr& layer : process_->layers) {
    if ((!options.observersOnly || layer->blueprint->role() == Role::Observe) &&
        (!tracee_->isRecording() || layer->blueprint->recordedBytes())) {
      call_->participants.push_back({layer});
    }
  }
  if (!arrive()) {
    call_->participants.clear();
    call_->state.end();
    return;
  }
  if (std::exchange(call_->isDeferred, false)) {
    call_->answer = -EINTR;
  }
  for (Participant& participant : call_->participants) {
    runEntry(participant);
  }
  recheck();
  giveLastWords();
  if (call_->isDeferred) {
    putAside();
    return;
  }
  if (!call_->answer) {
    letRun(options);
  }
  announceVerdict();
  if (call_->answer) {
    call_->state.finish(*call_->answer, false);
    runExits();
    tracee_->answerCall(call_->state.result());
  }
  if (!call_->awaitsExit) {
    call_->participants.clear();
    call_->state.end();
    return;
  }
  checkWait();
}

void CallDispatch::putAside() {
  constexpr std::chrono::years kForEver{100};
  call_->isDenied = true;
  call_->hasArrived = true;
  announceVerdict();
  call_->participants.clear();
  call_->state.end();
  tracee_->delayCall(kForEver);
}

// False if the call must first wait. A delay comes before every verdict, so none grows stale.
bool CallDispatch::arrive() {
  CallState& state = call_->state;
  if (std::exchange(call_->hasArrived, false) || call_->delay.count() > 0) {
    state.addDelay(std::exchange(call_->delay, {}));
    return true;
  }
  call_->isArriving = true;
  for (const Participant& participant : call_->participants) {
    const Blueprint& blueprint = *participant.layer->blueprint;
    if (blueprint.plugin().onArrival && matches(blueprint.entries(), state)) {
      state.beginTurn({.mayChange = false});
      Call call(state);
      context(participant.layer).run([&](Supervisor& object) { object.onArrival(call); });
    }
  }
  call_->isArriving = false;
  if (call_->answer) {
    call_->delay = {};
  }
  if (call_->delay.count() > 0) {
    tracee_->delayCall(call_->delay);
  }
  return call_->delay.count() == 0;
}

void CallDispatch::checkWait() {
  CallState& state = call_->state;
  for (Participant& participant : call_->participants) {
    const Blueprint& blueprint = *participant.layer->blueprint;
    if (blueprint.longWait().count() == 0 || participant.hasSeenWait || !participant.wantsExit ||
        !matches(blueprint.exits(), state)) {
      continue;
    }
    const Clock::duration left = blueprint.longWait() - state.duration();
    if (left > Clock::duration{} || !call_->isUnderWay) {
      services_->processes->checkWaitsBy(Clock::now() + std::max(left, kLeastBetweenChecks));
      continue;
    }
    participant.hasSeenWait = true;
    state.beginTurn({.mayChange = false});
    Call call(state);
    context(participant.layer).run([&](Supervisor& object) { object.onWait(call); });
  }
  call_->isUnderWay = true;
}

void CallDispatch::announceVerdict() {
  Call call(call_->state);
  for (const Participant& participant : call_->participants) {
    if (participant.hasRun) {
      // The call is on its way, so this hook has none to act on.
      Context(*services_, *process_, tracee_, participant.layer).run([&](Supervisor& object) {
        call_->state.beginTurn({.mayChange = false});
        object.onVerdict(call, call_->isDenied);
      });
    }
  }
}

void CallDispatch::giveLastWords() {
  for (Participant& participant : call_->participants) {
    if (!call_->answer && call_->state.doomedWith() == 0 &&
        std::ranges::find(askingLastWord_, &participant) != askingLastWord_.end()) {
      runEntry(participant, true);
      recheck();
    }
  }
}

void CallDispatch::runEntry(Participant& participant, bool isLastWord) {
  if (call_->isDeferred || (call_->answer && !isObserver(participant))) {
    return;
  }
  CallState& state = call_->state;
  const Blueprint& blueprint = *participant.layer->blueprint;
  participant.isStale = false;
  const bool skippedExit = isLastWord && !participant.wantsExit;
  participant.wantsExit = true;
  if (!matches(blueprint.entries(), state)) {
    return;
  }

  state.beginTurn({.mayChange = !isObserver(participant),
                   .isRecheck = participant.hasRun && !isLastWord,
                   .isLastWord = isLastWord});
  participant.hasRun = true;
  Context own = context(participant.layer);
  own.run([&](Supervisor& object) {
    Call call(state);
    blueprint.handle(object, call);
  });
  const CallState::Turn turn = state.turn();
  participant.guarded |= turn.guarded;
  participant.wantsExit =
      !skippedExit && !turn.skipsExit && (!call_->answer || isObserver(participant));
  if (turn.asksLastWord) {
    askingLastWord_.push_back(&participant);
  }
  if (turn.changed.none()) {
    return;
  }

  if (isLastWord) {
    state.notes().omitsRewrites = true;
  } else if (!call_->answer && !turn.hasReportedRewrite && services_->log->wantsRewrites()) {
    own.report({.action = Action::Rewrite, .withCall = true});
  }
  for (Participant& other : call_->participants) {
    // One that has not run was passed over on the old values, which the new ones may not deserve.
    const bool isAffected = other.hasRun ? (other.guarded & turn.changed).any() : other.wantsExit;
    other.isStale |= &other != &participant && !isObserver(other) && isAffected;
  }
}

void CallDispatch::recheck() {
  for (int round = 0; !call_->answer; ++round) {
    if (std::ranges::none_of(call_->participants, &Participant::isStale)) {
      return;
    }
    if (round == kMaxRecheckRounds) {
      context().abort(EPERM, "the supervisors keep rewriting each other's values", {});
    }
    for (Participant& participant : call_->participants) {
      if (participant.isStale) {
        runEntry(participant);
      }
    }
  }
}

// Lets the call run, or else leaves an answer.
void CallDispatch::letRun(EntryOptions options) {
  CallState& state = call_->state;
  state.beginTurn({});
  try {
    if (options.notesExecTarget) {
      Path target(state, state.raw().id == Sys::execveat ? 1 : 0);
      if (services_->confining && !options.observersOnly) {
        target.lockVal();
      }
      call_->execTarget = target.resolved();
    }
    const bool hasExitHandler =
        std::ranges::any_of(call_->participants, [&](const Participant& participant) {
          return participant.wantsExit && matches(participant.layer->blueprint->exits(), state);
        });
    if (state.doomedWith() != 0) {
      call_->answer = -state.doomedWith();
    } else if (hasExitHandler) {
      state.startClock();
      call_->answer = answerProbe(state);
    }
    if (call_->answer) {
      return;
    }
    const RawCall staged = stageArguments(state);
    call_->awaitsExit =
        (hasExitHandler || needsResultMending(state)) && state.info().result != ResultKind::Never;
    if (call_->awaitsExit) {
      state.prepareForExit();
    }
    tracee_->runCall(staged, call_->awaitsExit);
  } catch (const ArgumentError& error) {
    call_->awaitsExit = false;
    context().refuse(error);
  }
}

std::int64_t CallDispatch::leave(std::int64_t result, bool interrupted) {
  if (!std::exchange(call_->awaitsExit, false)) {
    return result;
  }
  call_->state.finish(mendResult(call_->state, result), interrupted);
  runExits();
  call_->state.end();
  return call_->state.result();
}

void CallDispatch::runExits() {
  CallState& state = call_->state;
  state.recallAsked();
  for (const Participant& participant : std::views::reverse(call_->participants)) {
    const Blueprint& blueprint = *participant.layer->blueprint;
    if (!participant.wantsExit || !matches(blueprint.exits(), state)) {
      continue;
    }
    const std::int64_t before = state.result();
    state.beginTurn({.mayChange = !isObserver(participant)});
    Context own = context(participant.layer);
    own.run([&](Supervisor& object) {
      Call call(state);
      blueprint.handle(object, call);
    });
    if (state.result() != before && !state.notes().omitsRewrites &&
        services_->log->wantsRewrites()) {
      own.report({.action = Action::Rewrite, .withCall = true});
    }
  }
  call_->participants.clear();
}

}  // namespace chaperone
