#include "report/failures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <sstream>

#include "chaperone/constants.h"
#include "report/files.h"

namespace chaperone::report {
namespace {

constexpr std::size_t kMostFailures = 3;
constexpr std::size_t kMostRows = 11;
constexpr std::size_t kLongestWords = 2000;

// Many of these come after the real failure, while the program words its complaint.
bool isNoise(const Entry& entry) {
  constexpr std::array kAnswers{"EAGAIN", "EINTR", "ENOTTY", "ECHILD", "ESPIPE", "EINPROGRESS"};
  const std::string subject = entry.subject();
  const bool isLockTaken = entry.syscall == "fcntl" || entry.syscall == "flock";
  return (std::ranges::count(kAnswers, entry.error) > 0 && !isLockTaken) || isGuess(subject) ||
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

// The last line that sounds like a complaint, since tools follow theirs with a farewell.
std::string complaintIn(const std::string& text) {
  constexpr std::array kSigns{"rror", "atal", "annot", "ailed", "No such", "denied", "not found"};
  const auto complains = [&](const std::string& line) {
    return std::ranges::any_of(
        kSigns, [&](const char* sign) { return line.find(sign) != std::string::npos; });
  };
  std::string chosen;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of("\r ") + 1);
    line.erase(0, line.rfind('\r') + 1);
    chosen = !line.empty() && (complains(line) || !complains(chosen)) ? line : chosen;
  }
  return chosen;
}

std::string nameIn(const std::string& path) { return path.substr(path.rfind('/') + 1); }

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
  } else if (entry.error.empty() && !entry.path.empty()) {
    const std::string name = nameIn(entry.path);
    std::erase_if(recent_[entry.pid].failures,
                  [&](const Failure& each) { return each.sought == name; });
  } else if (!entry.error.empty() && !isNoise(entry)) {
    add(entry);
  }
}

// A search for one name is one failure, told by its first two places.
void Failures::add(const Entry& entry) {
  std::deque<Failure>& failures = recent_[entry.pid].failures;
  Failure failure{fmt::format("{}: {}", entry.callText(), entry.error),
                  entry.error == "ENOENT" ? nameIn(entry.path) : ""};
  if (const std::optional<int> code = findErrno(entry.error)) {
    failure.text += fmt::format(" ({})", std::strerror(*code));
  }
  std::erase_if(failures, [&](const Failure& each) { return each.text == failure.text; });
  if (failure.sought.empty() ||
      std::ranges::count(failures, failure.sought, &Failure::sought) < 2) {
    failures.push_back(std::move(failure));
  }
  if (failures.size() > kMostFailures) {
    failures.pop_front();
  }
  if (!hasEnds_) {
    lastOfAny_.clear();
    std::ranges::transform(failures, std::back_inserter(lastOfAny_), &Failure::text);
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
  for (const Failure& failure : recent.failures) {
    story.push_back("  " + failure.text);
  }
  if (const std::string words = complaintIn(recent.lastWords); !words.empty()) {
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
    return screen.addSection("The last failures", lastOfAny_, kMostRows);
  }
  for (const Story* story : screen.showsAll() ? inOrder_ : std::vector{&lastCause_, &last_}) {
    rows.insert(rows.end(), story->begin(), story->end());
  }
  screen.addSection("The last failures before a failing exit", rows, kMostRows);
}

}  // namespace chaperone::report
