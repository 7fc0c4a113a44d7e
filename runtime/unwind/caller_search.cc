#include "runtime/unwind/caller_search.h"

#include <utility>

namespace chaperone {
namespace {

using Step = Unwinder::Step;

// The longest instruction that makes a system call, and a byte before it.
constexpr std::uint64_t kLongestLookBack = 8;

}  // namespace

bool CallerSearch::step() {
  const std::uint64_t calleePointer = cursor_->stackPointer();
  const std::uint64_t calleeCounter = cursor_->registers().programCounter;
  const Step step = stepSomehow();
  mayBeLeaf_ = step == Step::Signal;
  if (step != Step::Call) {
    return step == Step::Signal;
  }
  const std::uint64_t counter = cursor_->registers().programCounter;
  return (cursor_->stackPointer() != calleePointer || counter != calleeCounter) &&
         modules_->isCode(counter);
}

Step CallerSearch::stepSomehow() {
  if (knowsStackPointer_) {
    if (hasSignalReturnCode()) {
      return leaveSignalContext() ? Step::Signal : Step::End;
    }
    if (const Step step = cursor_->step(); step != Step::NoTables) {
      return step;
    }
  }
  return (mayBeLeaf_ && (followEndedTable() || leaveLeaf())) || followFramePointer() ? Step::Call
                                                                                     : Step::End;
}

bool CallerSearch::isAtSignalReturn() {
  const FrameRule* rule = modules_->ruleAt(cursor_->registers().programCounter);
  return !mayBeLeaf_ && ((rule != nullptr && rule->isSignalFrame) || hasSignalReturnCode());
}

// Either it is about to run, or it is making its call. An ordinary table spares us the read.
bool CallerSearch::hasSignalReturnCode() {
  const ThreadRegisters& registers = cursor_->registers();
  if (!registers.layout.signalReturnCode) {
    return false;
  }
  const std::uint64_t start =
      registers.programCounter - (registers.isInCall ? registers.wordSize : 0);
  const FrameRule* rule = modules_->ruleAt(start);
  return (rule == nullptr || rule->isSignalFrame) &&
         cursor_->wordAt(start) == registers.layout.signalReturnCode;
}

bool CallerSearch::leaveSignalContext() {
  ThreadRegisters interrupted = cursor_->registers();
  std::uint64_t next = cursor_->stackPointer() + interrupted.layout.signalContext;
  for (std::uint64_t& value : interrupted.values) {
    value = cursor_->wordAt(next).value_or(0);
    next += interrupted.wordSize;
  }
  const std::optional<std::uint64_t> counter = cursor_->wordAt(next);
  interrupted.programCounter = counter.value_or(0);
  cursor_->moveTo(std::move(interrupted), false);
  return counter.has_value();
}

// glibc ends the table of clone() just before the system call, since it is wrong for the child.
bool CallerSearch::followEndedTable() {
  const std::uint64_t counter = cursor_->registers().programCounter;
  for (std::uint64_t back = 2; cursor_->isBehindCall() && back <= kLongestLookBack; ++back) {
    if (const FrameRule* rule = modules_->ruleAt(counter - back)) {
      return cursor_->stepBy(*rule) == Step::Call;
    }
  }
  return false;
}

// A stub that makes a system call has no frame, nor has the target of a wild jump.
bool CallerSearch::leaveLeaf() {
  ThreadRegisters caller = cursor_->registers();
  if (caller.layout.linkRegister) {
    caller.programCounter = caller.values.at(*caller.layout.linkRegister) & caller.layout.codeBits;
    // If it has a frame after all, the frame pointer gives the same address.
    const std::optional<std::uint64_t> recorded =
        cursor_->wordAt(caller.values.at(caller.layout.framePointer) + caller.wordSize);
    if ((recorded.value_or(0) & caller.layout.codeBits) == caller.programCounter) {
      return false;
    }
  } else {
    caller.programCounter = cursor_->wordAt(cursor_->stackPointer()).value_or(0);
    caller.values.at(caller.stackPointer) += caller.wordSize;
  }
  if (!modules_->isCode(caller.programCounter)) {
    return false;
  }
  cursor_->moveTo(std::move(caller), true);
  return true;
}

// It points at the caller's frame pointer, which the return address follows.
bool CallerSearch::followFramePointer() {
  ThreadRegisters caller = cursor_->registers();
  const std::uint64_t record = caller.values.at(caller.layout.framePointer);
  if (record < cursor_->stackPointer() || record % caller.wordSize != 0) {
    return false;
  }
  const std::optional<std::uint64_t> next = cursor_->wordAt(record);
  const std::optional<std::uint64_t> counter = cursor_->wordAt(record + caller.wordSize);
  if (!next || !counter) {
    return false;
  }
  caller.values.at(caller.layout.framePointer) = *next;
  caller.values.at(caller.stackPointer) = record + (2 * caller.wordSize);
  caller.programCounter = *counter & caller.layout.codeBits;
  // Where the function stores its return address itself, that may be anywhere in its frame.
  knowsStackPointer_ = !caller.layout.linkRegister;
  cursor_->moveTo(std::move(caller), true);
  return true;
}

}  // namespace chaperone
