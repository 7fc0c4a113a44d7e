#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/last_words.h"
#include "runtime/log/json_format.h"
#include "runtime/log/log_file.h"
#include "runtime/log/outlet.h"
#include "runtime/log/record.h"

namespace chaperone {

// Writes records to standard error as readable lines, or to a file as JSON Lines. What the file
// cannot take goes to standard error, and once that is released, to syslog.
class EventLog final : public RecordSink, private Rescuable {
 public:
  using SystemLog = std::function<void(std::string_view line)>;

  // How much of `allow` records a file holds back, and for how long.
  static constexpr std::size_t kBufferSize = std::size_t{64} << 10;
  static constexpr std::chrono::milliseconds kBufferTime{100};

  // Throws Error if the file cannot be opened for appending.
  explicit EventLog(const std::optional<std::string>& file);
  EventLog(const std::optional<std::string>& file, SystemLog systemLog);
  EventLog(const EventLog&) = delete;
  EventLog(EventLog&&) = delete;
  EventLog& operator=(const EventLog&) = delete;
  EventLog& operator=(EventLog&&) = delete;
  ~EventLog() override;

  // The log file's descriptor, which is above 2, or -1.
  [[nodiscard]] int descriptor() const { return file_ ? file_->descriptor() : -1; }

  void write(const Record& record) override;
  void flush() override;
  [[nodiscard]] std::optional<Clock::time_point> flushDeadline() const override {
    return deadline_;
  }
  [[nodiscard]] bool wantsRewrites() const override { return json_.has_value(); }
  void releaseStreams() override;

  // When a reader that has stalled must not hold the monitor up; see Outlet.
  void setUrgency(const Outlet::Test& isUrgent);

  // At the very end: waits for such a reader, until the test holds.
  void drain(const Outlet::Test& givesUp);

 private:
  void rescue() override;
  void writeWithoutFile(std::string_view lines);

  SystemLog systemLog_;
  bool hasStandardError_;
  bool mayColour_;
  bool released_ = false;
  std::optional<LogFile> file_;
  std::optional<JsonFormat> json_;  // outlives a file that fails, so the format never changes
  Outlet toFile_;
  Outlet toStandardError_;
  std::string pending_;
  std::optional<Clock::time_point> deadline_;
};

}  // namespace chaperone
