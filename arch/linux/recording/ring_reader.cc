#include "arch/linux/recording/ring_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "arch/linux/abi/spelled_call.h"
#include "runtime/backend/restart_code.h"

namespace chaperone {
namespace {

// After that we need no timer for the thread, and its next call stops.
constexpr Clock::duration kLongestQuiet = std::chrono::milliseconds(20);

constexpr std::uint64_t kTailStep = stub::kCapacity / 8;

template <class T>
T readShared(T& place) {
  return std::atomic_ref(place).load();
}

}  // namespace

RingReader::RingReader(Mapping ring, Tracee& thread, const stub::Plans& plans,
                       std::string_view logName)
    : ring_(std::move(ring)), plans_(&plans), tid_(thread.tid()), tracee_(thread, call_) {
  ring_->procLength = fmt::format("/proc/{}/", tid_).copy(ring_->proc.data(), ring_->proc.size());
  logName.copy(ring_->logName.data(), ring_->logName.size() - 1);
}

void RingReader::open(Clock::time_point now) {
  lastUse_ = now;
  isDormant_ = false;
  isOpen_ = true;
  ring_->isOpen = 1;
}

void RingReader::close() {
  isOpen_ = false;
  std::atomic_ref(ring_->isOpen).store(0);
}

void RingReader::spoil() {
  close();
  isSpoiled_ = true;
  isLoaded_ = false;
  head_ = tail_;
  rest_ = Rest::Nothing;
}

void RingReader::catchUp(Clock::time_point now) {
  const std::uint64_t head = isSpoiled_ ? tail_ : readShared(ring_->head);
  lastLook_ = std::max(now, Clock::now());
  if (head - tail_ > stub::kCapacity) {
    spoil();
  } else if (head != head_) {
    head_ = head;
    lastUse_ = now;
  }
}

// A closed ring takes at most one more record, and then its thread stops.
void RingReader::look(Clock::time_point now) {
  catchUp(now);
  if (isOpen_ && now - lastUse_ < kLongestQuiet) {
    return;
  }
  close();
  const bool isBusy = readShared(ring_->isBusy) != 0;
  const bool isCalling = readShared(ring_->stage) == stub::Stage::Calling;
  catchUp(now);
  // A program that only pretends to be busy must not keep us looking.
  isDormant_ = !isBusy || isCalling || now - lastUse_ > 50 * kLongestQuiet || isSpoiled_;
  if (isBusy && isCalling && hasUnfinishedCall()) {
    rest_ = Rest::Entry;
  }
}

bool RingReader::hasUnfinishedCall() const {
  return !isSpoiled_ && readShared(ring_->begun) == head_;
}

// A call that has not run will be made again, as after a signal.
void RingReader::lookAtStopped(Clock::time_point now, StubExit exit) {
  catchUp(now);
  const bool hasRun = exit.hasRun && hasUnfinishedCall();
  if (hasRun || (hasReportedEntry_ && head_ == tail_)) {
    rest_ = Rest::EntryAndExit;
    resultOfRest_ = hasRun ? exit.result : kRestartAlways;
  }
  ring_->isBusy = 0;
}

void RingReader::lookAtDead(Clock::time_point now) {
  catchUp(now);
  close();
  isDormant_ = true;
  const stub::Stage stage = readShared(ring_->stage);
  if (readShared(ring_->isBusy) != 0 && stage != stub::Stage::Preparing && hasUnfinishedCall()) {
    rest_ = stage == stub::Stage::Returned ? Rest::EntryAndExit : Rest::Entry;
    resultOfRest_ = readShared(ring_->result);
  }
  ring_->isBusy = 0;
}

bool RingReader::load(RecordedCall::Part part) {
  const std::size_t room = part == RecordedCall::Part::Whole ? head_ - tail_ : stub::kLargestRecord;
  const std::string_view records(ring_->records.data(), ring_->records.size());
  if (!call_.load(records.substr(tail_ % stub::kCapacity, room), part) ||
      plans_->find(call_.head().number, call_.head().args[1]) == nullptr) {
    spoil();
    return false;
  }
  if (!hasReportedEntry_) {
    raw_ = SpelledCall::decode(tracee_, abiTables().front(), static_cast<int>(call_.head().number),
                               call_.head().args)
               .raw;
  }
  return true;
}

Clock::time_point RingReader::timeAt(std::int64_t nanoseconds) const {
  return std::clamp(Clock::time_point(std::chrono::nanoseconds(nanoseconds)), lastTime_,
                    std::max(lastTime_, lastLook_));
}

std::optional<Clock::time_point> RingReader::nextTime() {
  if (tail_ != head_ && (isLoaded_ || load(RecordedCall::Part::Whole))) {
    isLoaded_ = true;
    return timeAt(call_.head().end);
  }
  if (rest_ != Rest::Nothing && !hasReportedEntry_ && !isLoaded_) {
    isLoaded_ = load(RecordedCall::Part::Entry);
  }
  if (rest_ == Rest::EntryAndExit || (rest_ == Rest::Entry && !hasReportedEntry_)) {
    return lastLook_;
  }
  rest_ = Rest::Nothing;
  isLoaded_ = false;
  if (hasReportedEntry_) {
    tracee_.show(RecordedTracee::Moment::Entry, std::nullopt);
  } else {
    call_.clear();
  }
  return std::nullopt;
}

Stop RingReader::reportEntry() {
  hasReportedEntry_ = true;
  lastTime_ = timeAt(call_.head().start);
  tracee_.show(RecordedTracee::Moment::Entry, lastTime_);
  return stop::CallEntry{&tracee_, &raw_};
}

Stop RingReader::takeNext() {
  if (!hasReportedEntry_) {
    return reportEntry();
  }
  hasReportedEntry_ = false;
  isLoaded_ = false;
  if (tail_ == head_) {
    rest_ = Rest::Nothing;
    tracee_.show(RecordedTracee::Moment::StoppedAtExit, lastLook_);
    const bool isInterrupted = isRestartCode(resultOfRest_);
    return stop::CallExit{&tracee_, isInterrupted ? -EINTR : resultOfRest_, isInterrupted};
  }
  lastTime_ = timeAt(call_.head().end);
  tracee_.show(RecordedTracee::Moment::Exit, lastTime_);
  tail_ += call_.size();
  // Not for each record: the stub reads that cache line at every call.
  if (tail_ == head_ || tail_ / kTailStep != (tail_ - call_.size()) / kTailStep) {
    std::atomic_ref(ring_->tail).store(tail_, std::memory_order_release);
  }
  return stop::CallExit{&tracee_, call_.head().result, false};
}

}  // namespace chaperone
