#include "runtime/call/call_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "chaperone/arguments.h"
#include "runtime/backend/program_memory.h"
#include "runtime/backend/restart_code.h"
#include "runtime/call/argument_data.h"

namespace chaperone {
namespace {

constexpr ArgInfo kResultInfo{.name = "result", .type = IntType::Int64};

void preload(CallState& call, std::size_t index) {
  const ArgInfo& info = call.argInfo(index);
  const bool isExec = call.raw().id == Sys::execve || call.raw().id == Sys::execveat;
  if (isExec && info.kind == ArgKind::Path) {
    const Path path(call, index);
    std::ignore = path.absolute();
    std::ignore = path.resolved();
  } else if (info.kind == ArgKind::StringArray) {
    std::ignore = StringArray(call, index).get();
  } else if (info.direction != Direction::In &&
             (info.length == Length::Pointer || info.kind == ArgKind::Message)) {
    std::ignore = capacityOf(call, index);
  }
}

// A length that changes after set() cuts the new value or pads it with zeros, so those who check
// it must see it that way. A value that is too large to pad is refused when it is staged.
bool fitToLength(CallState& call, std::size_t index) {
  const ArgKind kind = call.argInfo(index).kind;
  const bool isExtensible = kind == ArgKind::Struct && call.raw().layouts.at(index) == nullptr;
  ArgState& arg = call.arg(index);
  Copy& copy = kind == ArgKind::SockAddr ? arg.peer : arg.value;
  const std::uint64_t size = call.statedSize(index);
  if ((kind != ArgKind::Buffer && kind != ArgKind::SockAddr && !isExtensible) ||
      size == copy.bytes.size() || size > kMaxValueSize) {
    return false;
  }
  copy.bytes.resize(size);
  arg.sizeBeforeSet = std::min(arg.sizeBeforeSet, size);
  return true;
}

// Whether the argument has changed along with its length.
bool followLength(CallState& call, std::size_t index) {
  ArgState& arg = call.arg(index);
  if (arg.value.replaced || arg.peer.replaced) {
    return fitToLength(call, index);
  }
  arg.value = {.locked = arg.value.locked};
  arg.peer = {.locked = arg.peer.locked};
  arg.extents.reset();
  return true;
}

// After an assignment, a string would keep its old buffer, and a short one its old bytes.
template <class T>
void renew(T& object) {
  std::destroy_at(&object);
  ::explicit_bzero(static_cast<void*>(&object), sizeof object);
  std::construct_at(&object);
}

}  // namespace

void CallState::begin(Tracee& tracee, const RawCall& call) {
  end();
  tracee_ = &tracee;
  raw_ = call;
  turn_ = {};
  doom_ = 0;
  result_.reset();
  interrupted_ = false;
  started_.reset();
  duration_ = {};
}

void CallState::end() {
  for (std::size_t i = 0; i < kMaxArgs; ++i) {
    if (used_[i]) {
      renew(args_.at(i));
    }
  }
  used_.reset();
  asked_.reset();
  renew(notes_);
}

const ArgInfo& CallState::argInfo(std::size_t index) const {
  return index == kResultIndex ? kResultInfo : info().args[index];
}

ArgState& CallState::arg(std::size_t index) {
  used_.set(index);
  return args_.at(index);
}

Address CallState::address(std::size_t index) const {
  return Address{static_cast<std::uint64_t>(value(index))};
}

void CallState::setValue(std::size_t index, std::int64_t value) {
  requireRightToChange();
  if (hasResult()) {
    throw Error(fmt::format("argument '{}' of {} cannot be set after the call", argInfo(index).name,
                            info().name));
  }
  if (raw_.args.at(index) != value) {
    keepAsked();
    raw_.args.at(index) = value;
    noteChange(index);
  }
}

void CallState::noteChange(std::size_t index) {
  turn_.changed.set(index);
  arg(index).resolution.reset();
  arg(index).absolute.reset();
  if (index < notes_.kept.size()) {
    notes_.kept[index].reset();
  }
  doom_ = 0;
  for (std::size_t other = 0; other < info().args.size(); ++other) {
    const ArgInfo& dependent = argInfo(other);
    ArgState& state = arg(other);
    if (std::cmp_equal(dependent.dirArg, index) || std::cmp_equal(dependent.flagsArg, index)) {
      turn_.changed.set(other);
      state.resolution.reset();
      state.absolute.reset();
    }
    if (std::cmp_equal(dependent.lengthArg, index) && dependent.kind != ArgKind::Message &&
        followLength(*this, other)) {
      noteChange(other);  // the meaning of openat2's name rests on its structure in turn
    }
    if (state.resolution && state.resolutionIsHeld) {
      doom(state.resolution->error);
    }
  }
}

bool CallState::isAbsent(std::size_t index) {
  const ArgInfo& about = argInfo(index);
  if (about.kind == ArgKind::Message && about.length == Length::Argument) {
    return value(static_cast<std::size_t>(about.lengthArg)) == 0;
  }
  return about.nullable && value(index) == 0 && !arg(index).value.replaced &&
         !arg(index).peer.replaced;
}

bool CallState::isUnfilled(std::size_t index) const {
  return argInfo(index).direction == Direction::Out && (!hasResult() || error() != 0);
}

std::uint64_t CallState::statedSize(std::size_t index) const {
  const ArgInfo& about = argInfo(index);
  const auto count = static_cast<std::uint64_t>(value(static_cast<std::size_t>(about.lengthArg)));
  std::uint64_t size = count;
  if (about.kind == ArgKind::Buffer && __builtin_mul_overflow(count, elementSize(index), &size)) {
    return UINT64_MAX;
  }
  return size;
}

std::size_t CallState::elementSize(std::size_t index) const {
  const StructLayout* layout = raw_.layouts.at(index);
  return layout != nullptr ? layout->size : argInfo(index).size;
}

void CallState::requireRightToChange() const {
  if (!turn_.mayChange) {
    throw Error("a supervisor whose role is Observe cannot change or lock a call");
  }
}

bool CallState::beginLock(std::size_t index) {
  requireRightToChange();
  const ArgInfo& about = argInfo(index);
  if (hasResult() || about.direction == Direction::Out) {
    return false;
  }
  // The table cannot know whether the kernel writes to a buffer of unknown length; the caller must.
  if (about.direction == Direction::InOut && about.length != Length::Unknown) {
    throw Error(fmt::format("argument '{}' of {} cannot be locked: the kernel writes to it",
                            about.name, info().name));
  }
  turn_.guarded.set(index);
  return true;
}

bool CallState::beginSet(std::size_t index) {
  requireRightToChange();
  const ArgInfo& about = argInfo(index);
  if (about.direction == Direction::In && hasResult()) {
    throw Error(
        fmt::format("argument '{}' of {} cannot be set after the call", about.name, info().name));
  }
  keepAsked();
  return about.direction == Direction::In;
}

void CallState::replace(std::size_t index, Copy& copy, std::string bytes) {
  if (copy.loaded && copy.isStaged() && copy.bytes == bytes) {
    return;
  }
  copy = {.bytes = std::move(bytes), .loaded = true, .locked = copy.locked, .replaced = true};
  noteChange(index);
}

void CallState::keepAsked() {
  if (turn_.isLastWord && !asked_) {
    preloadAll();
    asked_ = std::make_unique<Asked>(Asked{raw_, args_});
  }
}

void CallState::recallAsked() {
  if (!asked_) {
    return;
  }
  raw_ = asked_->raw;
  for (std::size_t i = 0; i < info().args.size(); ++i) {
    if (argInfo(i).direction == Direction::In) {
      std::swap(arg(i), asked_->args.at(i));
    }
  }
  asked_.reset();
}

void CallState::preloadAll() {
  for (std::size_t i = 0; i < info().args.size(); ++i) {
    try {
      preload(*this, i);
    } catch (const ArgumentError&) {
      continue;  // a handler that asks for it meets the error itself
    }
  }
}

void CallState::prepareForExit() {
  preloadAll();
  startClock();
}

Clock::time_point CallState::now() const {
  const std::optional<Clock::time_point> past = tracee_->pastTime();
  return past ? *past : Clock::now();
}

Clock::duration CallState::duration() const {
  return duration_ + (started_ ? now() - *started_ : Clock::duration{});
}

void CallState::finish(std::int64_t result, bool interrupted) {
  result_ = result;
  interrupted_ = interrupted;
  duration_ = duration();
  started_.reset();
  for (std::size_t i = 0; i < info().args.size(); ++i) {
    if (used_[i] && argInfo(i).direction != Direction::In) {
      ArgState& state = args_.at(i);
      state = {.capacity = state.capacity};
    }
  }
}

void CallState::setResult(std::int64_t result) {
  requireRightToChange();
  if (result != result_ && readsAsRestartCode(result, raw_.wordSize)) {
    throw Error(fmt::format("the result {} is one of the kernel's restart codes", result));
  }
  result_ = result;
}

std::int64_t CallState::result() const {
  if (!result_) {
    throw Error(fmt::format("{} has no result before its exit", info().name));
  }
  return *result_;
}

int CallState::error() const { return errorIn(result_.value_or(0)); }

}  // namespace chaperone
