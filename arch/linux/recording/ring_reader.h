#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "arch/linux/abi/call_sites.h"
#include "arch/linux/recording/recorded_tracee.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// Our end of one thread's ring. It turns records into the reports that stops would have given.
class RingReader {
 public:
  using Mapping = std::unique_ptr<stub::Ring, void (*)(stub::Ring*)>;

  RingReader(Mapping ring, Tracee& thread, const stub::Plans& plans, std::string_view logName);

  [[nodiscard]] const stub::Ring& shared() const { return *ring_; }
  [[nodiscard]] int tid() const { return tid_; }

  // The thread has overwritten it. It then gives nothing more.
  [[nodiscard]] bool isSpoiled() const { return isSpoiled_; }

  void open(Clock::time_point now);
  void close();

  // Each of these makes what the ring holds by now due; the others, also the call that is under
  // way.
  void look(Clock::time_point now);
  void lookAtStopped(Clock::time_point now, StubExit exit);
  void lookAtDead(Clock::time_point now);

  // Nothing can get in unnoticed: the thread will stop first.
  [[nodiscard]] bool isDormant() const { return isDormant_; }
  [[nodiscard]] Clock::time_point lastUse() const { return lastUse_; }

  // When the next report that is due took place; nothing if there is none.
  std::optional<Clock::time_point> nextTime();
  Stop takeNext();

 private:
  // What is due after the finished records.
  enum class Rest : std::uint8_t { Nothing, Entry, EntryAndExit };

  void catchUp(Clock::time_point now);
  bool load(RecordedCall::Part part);
  [[nodiscard]] Clock::time_point timeAt(std::int64_t nanoseconds) const;
  [[nodiscard]] bool hasUnfinishedCall() const;
  Stop reportEntry();
  void spoil();

  Mapping ring_;
  const stub::Plans* plans_;
  int tid_;
  RecordedCall call_;
  RawCall raw_;
  RecordedTracee tracee_;

  std::uint64_t tail_ = 0;
  std::uint64_t head_ = 0;  // as last seen
  Rest rest_ = Rest::Nothing;
  std::int64_t resultOfRest_ = 0;
  bool isLoaded_ = false;          // the record at the tail
  bool hasReportedEntry_ = false;  // of that one
  bool isOpen_ = false;
  bool isDormant_ = true;
  bool isSpoiled_ = false;
  Clock::time_point lastUse_;
  Clock::time_point lastLook_;
  Clock::time_point lastTime_ = Clock::now();
};

}  // namespace chaperone
