#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/event.h"
#include "chaperone/value.h"

namespace chaperone {

// One event, complete. Empty and zero members do not apply.
struct Record {
  std::chrono::system_clock::time_point time;
  int pid = 0;
  int tid = 0;
  std::string_view exe;
  std::string_view supervisor;
  Action action = Action::Note;
  std::string syscall;
  std::string_view abi;  // only where it is not the native one
  std::vector<Field> args;
  std::string_view path;
  std::optional<Value> result;
  int error = 0;
  std::optional<std::chrono::microseconds> duration;
  std::string_view message;
  Where where;
  std::span<const Field> details;
  std::span<const StackFrame> stack;
  Display display;
};

// Where records go.
class RecordSink {
 public:
  using Clock = std::chrono::steady_clock;

  RecordSink() = default;
  RecordSink(const RecordSink&) = delete;
  RecordSink(RecordSink&&) = delete;
  RecordSink& operator=(const RecordSink&) = delete;
  RecordSink& operator=(RecordSink&&) = delete;
  virtual ~RecordSink() = default;

  virtual void write(const Record& record) = 0;
  virtual void flush() = 0;

  // When flush() is due, if anything is buffered.
  [[nodiscard]] virtual std::optional<Clock::time_point> flushDeadline() const = 0;

  // Whether routine changes (a rewritten argument, a faked result) are worth a record here.
  [[nodiscard]] virtual bool wantsRewrites() const = 0;

  // The command has ended and daemons remain: let go of the streams that it inherited.
  virtual void releaseStreams() = 0;
};

}  // namespace chaperone
