#include "report/failures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "chaperone/constants.h"
#include "report/files.h"

namespace chaperone::report {
namespace {

constexpr std::size_t kMostFailures = 3;
constexpr std::size_t kMostRows = 11;
constexpr std::size_t kLongestWords = 400;

// Many of these come after the real failure, while the program words its complaint.
bool isNoise(const Entry& entry) {
  constexpr std::array kAnswers{"EAGAIN", "EINTR", "ENOTTY", "ECHILD", "ESPIPE", "EINPROGRESS"};
  const std::string subject = entry.subject();
  return std::ranges::count(kAnswers, entry.error) > 0 ||
         (entry.error == "EINVAL" && entry.syscall.starts_with("readlink")) ||
         (entry.error == "ENOENT" && isRoutine(subject) &&
          (subject.find("/locale") != std::string::npos || subject.starts_with("/etc/") ||
           subject.starts_with("/sys/") || subject.starts_with("/selinux") ||
           subject.starts_with("/var/")));
}

std::string wordsIn(const Entry& entry) {
  const bool writes = entry.syscall == "write" || entry.syscall == "writev";
  if (!writes || numberAt(entry.args, "fd") != 2) {
    return {};
  }
  const std::string name = entry.syscall == "write" ? "buf" : "iov";
  const bool isCut = entry.args[name + "_truncated"].error() == simdjson::SUCCESS;
  return textAt(entry.args, name) + (isCut ? "...\n" : "");
}

std::string lastLine(std::string text) {
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text.substr(text.rfind('\n') + 1);
}

}  // namespace

void Failures::take(const Entry& entry) {
  if (!entry.isCall()) {
    return;
  }
  if (entry.has(Effect::NamesRun) && entry.error.empty()) {
    recent_.erase(entry.pid);
  } else if (const std::string words = wordsIn(entry); !words.empty() && entry.error.empty()) {
    std::string& said = recent_[entry.pid].lastWords;
    said += words;
    said.erase(0, said.size() - std::min(said.size(), kLongestWords));
  } else if (!entry.error.empty() && !isNoise(entry)) {
    std::deque<std::string>& failures = recent_[entry.pid].failures;
    std::string text = fmt::format("{}: {}", entry.callText(), entry.error);
    if (const std::optional<int> code = findErrno(entry.error)) {
      text += fmt::format(" ({})", std::strerror(*code));
    }
    std::erase(failures, text);
    failures.push_back(std::move(text));
    if (failures.size() > kMostFailures) {
      failures.pop_front();
    }
    if (!hasEnds_) {
      lastOfAny_ = failures;
    }
  }
}

void Failures::takeEnd(const Processes::End& end) {
  Recent recent = std::move(recent_[end.pid]);
  recent_.erase(end.pid);
  hasEnds_ = true;
  if (!end.failed) {
    return;
  }
  Story story{fmt::format("{}: {}", end.command, end.status)};
  for (const std::string& failure : recent.failures) {
    story.push_back("  " + failure);
  }
  if (const std::string words = lastLine(recent.lastWords); !words.empty()) {
    story.push_back("  it said: " + words);
  }
  if (const auto [kept, isNew] = all_.insert(story); isNew) {
    inOrder_.push_back(&*kept);
  }
  if (end.parent != 0) {
    recent_[end.parent].cause = recent.cause.empty() ? story : recent.cause;
  }
  lastCause_ = std::move(recent.cause);
  last_ = std::move(story);
}

void Failures::show(Screen& screen) const {
  std::vector<std::string> rows;
  if (!hasEnds_) {
    return screen.addSection("The last failures", {lastOfAny_.begin(), lastOfAny_.end()},
                             kMostRows);
  }
  for (const Story* story : screen.showsAll() ? inOrder_ : std::vector{&lastCause_, &last_}) {
    rows.insert(rows.end(), story->begin(), story->end());
  }
  screen.addSection("The last failures before a failing exit", rows, kMostRows);
}

}  // namespace chaperone::report
