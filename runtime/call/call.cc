#include "chaperone/call.h"

#include <fmt/format.h>

#include "chaperone/subscription.h"
#include "runtime/call/call_state.h"

namespace chaperone {

Sys Call::id() const { return state_->raw().id; }

int Call::number() const { return state_->raw().number; }

std::string_view Call::abi() const { return state_->raw().abi; }

std::optional<std::size_t> Call::findArg(std::string_view name) const {
  for (std::size_t i = 0; i < info().args.size(); ++i) {
    if (info().args[i].name == name) {
      return i;
    }
  }
  return std::nullopt;
}

std::int64_t Call::value(std::size_t index) const {
  state_->turn().guarded.set(index);
  return state_->value(index);
}

bool Call::isRecheck() const { return state_->turn().isRecheck; }

void Call::skipExit() { state_->turn().skipsExit = true; }

void Call::askLastWord() { state_->turn().asksLastWord = true; }

bool Call::isLastWord() const { return state_->turn().isLastWord; }

void Call::setEventPath(std::string path) { state_->notes().path = std::move(path); }

bool Call::hasResult() const { return state_->hasResult(); }

Integer Call::result() const {
  std::ignore = state_->result();
  return {*state_, kResultIndex};
}

int Call::error() const { return state_->error(); }

bool Call::wasInterrupted() const { return state_->wasInterrupted(); }

std::int64_t Call::nanoseconds() const {
  return std::chrono::nanoseconds(state_->duration()).count();
}

std::optional<Sys> Call::resumes() const {
  const std::optional<RawCall> earlier =
      id() == Sys::restart_syscall ? state_->tracee().resumedCall() : std::nullopt;
  return earlier ? std::optional(earlier->id) : std::nullopt;
}

CallState& stateOf(const Call& call) { return *call.state_; }

void Call::expect(std::size_t index, ArgKind kind) const {
  if (index >= info().args.size() || info().args[index].kind != kind) {
    throw Error(fmt::format("{} has no argument of that class at index {}", info().name, index));
  }
}

bool isAmong(const Call& call, const Subscription& calls) {
  if (!calls.has(call.id())) {
    return false;
  }
  ArgValues values{};
  for (std::size_t i = 0; i < call.info().args.size(); ++i) {
    values.at(i) = call.value(i);
  }
  return calls.matches(call.id(), values);
}

}  // namespace chaperone
