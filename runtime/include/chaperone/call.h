#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/arguments.h"
#include "chaperone/call_table.h"
#include "chaperone/value.h"

namespace chaperone {

// One system call of one thread, from entry to exit. Valid while a handler runs.
class CHAPERONE_API Call {
 public:
  explicit Call(CallState& state) : state_(&state) {}

  [[nodiscard]] Sys id() const;
  [[nodiscard]] const CallInfo& info() const { return callInfo(id()); }
  [[nodiscard]] int number() const;            // in the caller's ABI
  [[nodiscard]] std::string_view abi() const;  // such as "x86_64" or "i386"

  // Throws Error if the table gives the argument another class.
  template <class T>
  [[nodiscard]] T arg(std::size_t index) const {
    expect(index, T::kKind);
    return T(*state_, index);
  }
  [[nodiscard]] std::optional<std::size_t> findArg(std::string_view name) const;

  // Any argument as a number: an Integer's value, or the address that the program passed.
  [[nodiscard]] std::int64_t value(std::size_t index) const;

  // True when an entry handler runs again, because a later supervisor rewrote what it guarded.
  [[nodiscard]] bool isRecheck() const;

  // Tells the runtime at entry that this supervisor does not need the exit, which saves a stop.
  void skipExit();

  // At entry: asks for the handler to run once more, when every supervisor has let the call
  // through. That is the place to make the call by other means, with makeCall(), fake() and set(),
  // since no later supervisor is bypassed. What changes then is not logged as a rewrite.
  void askLastWord();
  [[nodiscard]] bool isLastWord() const;

  // The `path` of this call's events from now on, in place of its first argument's.
  void setEventPath(std::string path);

  [[nodiscard]] bool hasResult() const;
  [[nodiscard]] Integer result() const;
  [[nodiscard]] int error() const;  // the errno of a failed call, else 0

  // A signal cut the call short. The result reads -EINTR, but the kernel may start the call anew.
  [[nodiscard]] bool wasInterrupted() const;
  [[nodiscard]] std::int64_t nanoseconds() const;  // from the end of the entry to the exit, or now

  // Of restart_syscall(2): the wait that it takes up again, if that is known.
  [[nodiscard]] std::optional<Sys> resumes() const;

 private:
  friend CallState& stateOf(const Call& call);

  void expect(std::size_t index, ArgKind kind) const;

  CallState* state_;
};

class Subscription;

// Whether the subscription wants the call, with the arguments that it has now.
CHAPERONE_API bool isAmong(const Call& call, const Subscription& calls);

// At entry, for a call that is to be recorded later: reads what the call may change or destroy. Its
// events then also say what each descriptor is open on.
CHAPERONE_API void keepArguments(const Call& call, std::size_t bufferLimit);

// Every argument by name, decoded as the event log shows it, with buffers cut at `bufferLimit`
// bytes. What cannot be read appears as its address.
CHAPERONE_API std::vector<Field> describeArguments(const Call& call, std::size_t bufferLimit);

}  // namespace chaperone
