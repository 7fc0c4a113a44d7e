#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/call_table.h"
#include "chaperone/value.h"
#include "runtime/backend/backend.h"
#include "runtime/backend/raw_call.h"
#include "runtime/backend/tracee.h"
#include "runtime/call/message_header.h"

namespace chaperone {

using ArgSet = std::bitset<kMaxArgs>;

// The index under which a call's result is an Integer.
inline constexpr std::size_t kResultIndex = kMaxArgs;

// Our copy of something that an argument points to.
struct Copy {
  std::string bytes;
  bool loaded = false;
  bool locked = false;
  bool replaced = false;

  // Whether the kernel must read this copy instead of the program's memory.
  [[nodiscard]] bool isStaged() const { return locked || replaced; }
};

// What is known of one argument so far.
struct ArgState {
  Copy value;    // a string, a buffer, a structure, or the data of a vector or message
  Copy peer;     // a socket address, also that of a message
  Copy control;  // a message's ancillary data
  std::vector<std::string> strings;
  std::optional<MessageHeader> header;
  std::optional<std::vector<Extent>> extents;
  std::optional<std::uint64_t> capacity;  // of an output whose length the kernel overwrites
  std::uint64_t sizeBeforeSet = 0;
  std::optional<std::uint64_t> shortenedTo;  // of a vector

  std::optional<Resolution> resolution;
  bool resolutionIsHeld = false;
  bool holdsFile = false;
  bool isResolvedLast = false;  // see resolveProbeLast()
  std::optional<std::string> absolute;

  [[nodiscard]] bool isStaged() const {
    return value.isStaged() || peer.isStaged() || control.isStaged() || shortenedTo;
  }
};

class Call;

// One call from entry to exit: the data behind the Call and Argument handles.
class CallState {
 public:
  void begin(Tracee& tracee, const RawCall& call);
  void end();  // lets go of every copy of the program's memory

  [[nodiscard]] Tracee& tracee() const { return *tracee_; }
  [[nodiscard]] const RawCall& raw() const { return raw_; }
  [[nodiscard]] const CallInfo& info() const { return callInfo(raw_.id); }
  [[nodiscard]] const ArgInfo& argInfo(std::size_t index) const;
  [[nodiscard]] ArgState& arg(std::size_t index);

  // The argument as supervisors have left it. Pointers keep the program's addresses.
  [[nodiscard]] std::int64_t value(std::size_t index) const { return raw_.args.at(index); }
  [[nodiscard]] Address address(std::size_t index) const;
  void setValue(std::size_t index, std::int64_t value);

  // Whether the argument is a null pointer that means "none".
  [[nodiscard]] bool isAbsent(std::size_t index);

  // Whether the argument is an output that the kernel has not filled in.
  [[nodiscard]] bool isUnfilled(std::size_t index) const;

  // Of a Struct, or of one element of a Buffer, in the caller's ABI.
  [[nodiscard]] std::size_t elementSize(std::size_t index) const;

  // The bytes that the length argument stands for.
  [[nodiscard]] std::uint64_t statedSize(std::size_t index) const;

  // Whether a lock on this argument has work to do. Throws Error where one cannot be given.
  [[nodiscard]] bool beginLock(std::size_t index);
  // Whether a new value goes to the kernel, rather than to the program's memory.
  [[nodiscard]] bool beginSet(std::size_t index);
  void replace(std::size_t index, Copy& copy, std::string bytes);
  void noteChange(std::size_t index);

  // One supervisor's handlers run between beginTurn() and the next.
  struct Turn {
    bool mayChange = true;
    bool isRecheck = false;
    bool isLastWord = false;
    bool asksLastWord = false;
    bool skipsExit = false;
    bool hasReportedRewrite = false;
    ArgSet guarded;  // locked pointers, and integers that it read
    ArgSet changed;
  };
  void beginTurn(const Turn& turn) { turn_ = turn; }
  [[nodiscard]] Turn& turn() { return turn_; }

  // What supervisors have said about the call's events.
  struct Notes {
    std::string path;
    bool omitsRewrites = false;
    std::vector<std::optional<Value>> kept;  // by argument; empty before keepArguments()
    std::optional<Extent> ownVector;         // of a message that we have pointed at another
  };
  [[nodiscard]] Notes& notes() { return notes_; }

  // The call must fail with `code` if it is let through, because a locked name did not resolve.
  void doom(int code) { doom_ = doom_ != 0 ? doom_ : code; }
  [[nodiscard]] int doomedWith() const { return doom_; }

  // Reads what the call would destroy, for the exit handlers.
  void prepareForExit();
  // Takes back what last words have set: that is how the call was carried out, not what it was.
  void recallAsked();
  void finish(std::int64_t result, bool interrupted);
  void setResult(std::int64_t result);

  [[nodiscard]] bool hasResult() const { return result_.has_value(); }
  [[nodiscard]] std::int64_t result() const;
  [[nodiscard]] int error() const;
  [[nodiscard]] bool wasInterrupted() const { return interrupted_; }
  void addDelay(Clock::duration delay) { duration_ += delay; }
  void startClock() { started_ = now(); }
  [[nodiscard]] Clock::duration duration() const;  // so far

 private:
  struct Asked {
    RawCall raw;
    std::array<ArgState, kMaxArgs> args;
  };

  [[nodiscard]] Clock::time_point now() const;
  void requireRightToChange() const;
  void preloadAll();
  void keepAsked();

  Tracee* tracee_ = nullptr;
  RawCall raw_;
  std::array<ArgState, kMaxArgs> args_;
  ArgSet used_;
  std::unique_ptr<Asked> asked_;
  Turn turn_;
  Notes notes_;
  int doom_ = 0;
  std::optional<std::int64_t> result_;
  bool interrupted_ = false;
  std::optional<Clock::time_point> started_;
  Clock::duration duration_{};
};

CallState& stateOf(const Call& call);

}  // namespace chaperone
