#include "runtime/log/event_log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <syslog.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

#include "chaperone/descriptor.h"
#include "runtime/base/printable.h"
#include "runtime/log/readable_format.h"

namespace chaperone {
namespace {

void writeToSyslog(std::string_view line) {
  if (line.starts_with(kLinePrefix)) {
    line.remove_prefix(kLinePrefix.size());  // syslog(3) adds the program's name itself
  }
  ::syslog(LOG_USER | LOG_NOTICE, "%.*s", static_cast<int>(line.size()), line.data());
}

// See no-color.org.
bool wantsColour() {
  const auto variable = [](const char* name) -> std::string_view {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  };
  return variable("NO_COLOR").empty() && variable("TERM") != "dumb" && ::isatty(STDERR_FILENO) == 1;
}

}  // namespace

EventLog::EventLog(const std::optional<std::string>& file) : EventLog(file, writeToSyslog) {}

// If descriptor 2 is closed now, whatever takes its number later is no place for events.
EventLog::EventLog(const std::optional<std::string>& file, SystemLog systemLog)
    : systemLog_(std::move(systemLog)),
      hasStandardError_(::fcntl(STDERR_FILENO, F_GETFD) >= 0),
      mayColour_(wantsColour()) {
  if (file) {
    file_.emplace(*file);
    json_.emplace();
  }
  setRescuable(this);
}

EventLog::~EventLog() {
  setRescuable(nullptr);
  flush();
}

void EventLog::setUrgency(const Outlet::Test& isUrgent) {
  toFile_.setUrgency(isUrgent);
  toStandardError_.setUrgency(isUrgent);
}

void EventLog::drain(const Outlet::Test& givesUp) {
  toFile_.drain(givesUp);
  toStandardError_.drain(givesUp);
}

// Only a regular file holds lines back.
void EventLog::rescue() {
  if (file_ && !file_->isStream()) {
    file_->append(std::string_view(pending_).substr(0, pending_.rfind('\n') + 1));
  }
}

void EventLog::write(const Record& record) {
  if (json_) {
    json_->appendLine(pending_, record);
  } else {
    appendReadableLine(pending_, record, mayColour_ && !released_);
  }
  // A stream gets a line at a time: pipe(7) keeps only small writes apart from the program's.
  const bool mayWait = file_ && !file_->isStream() && record.action == Action::Allow;
  const Clock::time_point now = Clock::now();
  if (!deadline_) {
    deadline_ = now + kBufferTime;
  }
  if (!mayWait || pending_.size() >= kBufferSize || now >= *deadline_) {
    flush();
  }
}

void EventLog::flush() {
  std::string_view unwritten = pending_;
  if (file_ && !unwritten.empty()) {
    const WriteOutcome outcome = file_->isStream() ? toFile_.write(file_->descriptor(), unwritten)
                                                   : file_->append(unwritten);
    unwritten.remove_prefix(outcome.written);
    if (outcome.error != 0) {
      writeWithoutFile(fmt::format(
          "{}cannot write to the log file '{}': {}; the remaining events follow here\n",
          kLinePrefix, printable(file_->name()), std::generic_category().message(outcome.error)));
      file_.reset();
    }
  }
  writeWithoutFile(unwritten);
  ::explicit_bzero(pending_.data(), pending_.size());  // events quote the program's memory
  pending_.clear();
  deadline_.reset();
}

void EventLog::releaseStreams() {
  flush();
  if (file_ && file_->isInheritedStream()) {
    file_.reset();
  }
  if (std::exchange(hasStandardError_, false)) {
    const Descriptor null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    if (!null || ::dup2(null.get(), STDERR_FILENO) < 0) {
      ::close(STDERR_FILENO);  // a root with no /dev/null; the reader must still see the end
    }
  }
  released_ = true;
}

void EventLog::writeWithoutFile(std::string_view lines) {
  while (!lines.empty()) {
    const std::size_t length = lines.find('\n');
    if (released_) {
      systemLog_(lines.substr(0, length));
    } else if (hasStandardError_) {
      toStandardError_.write(STDERR_FILENO,
                             lines.substr(0, length + 1));  // a failure has no one to hear it
    }
    lines.remove_prefix(length + 1);
  }
}

}  // namespace chaperone
