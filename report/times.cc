#include "report/times.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace chaperone::report {
namespace {

constexpr std::size_t kMostRows = 4;
constexpr std::size_t kMostStretches = 100;
constexpr Microseconds kShortestStretch = 1000;

// That time is the child's, and is counted there.
bool waitsForChild(const Entry& entry) {
  return entry.syscall == "wait4" || entry.syscall == "waitid" || entry.syscall == "waitpid" ||
         entry.syscall == "vfork";
}

std::string threadText(const Entry& entry) {
  return fmt::format("{}[{}]", entry.exe.substr(entry.exe.rfind('/') + 1),
                     entry.tid == entry.pid ? fmt::format("{}", entry.pid)
                                            : fmt::format("{}/{}", entry.pid, entry.tid));
}

}  // namespace

void Times::take(const Entry& entry) {
  if (entry.isWaiting) {
    threads_[entry.pid][entry.tid].wait = threadText(entry) + ' ' + entry.callText();
  }
  if (!entry.isCall()) {
    return;
  }
  hasDurations_ |= entry.duration.has_value();
  Thread& thread = threads_[entry.pid][entry.tid];
  if (thread.lastEnd != 0 && isAmongLongest(entry.start() - thread.lastEnd)) {
    addStretch(
        entry.start() - thread.lastEnd, entry,
        (entry.duration ? "between calls, before " : "up to the end of ") + entry.callText());
  }
  thread = {entry.time};
  if (entry.syscall == "exit") {
    threads_[entry.pid].erase(entry.tid);
  }
  if (waitsForChild(entry)) {
    return;
  }
  const Microseconds time = entry.duration.value_or(0);
  if (isAmongLongest(time)) {
    addStretch(time, entry,
               entry.callText() + (entry.error.empty() ? "" : ": ") + std::string(entry.error));
  }
  auto found = calls_.find(entry.syscall);
  found = found != calls_.end() ? found : calls_.emplace(entry.syscall, Sum{}).first;
  ++found->second.count;
  found->second.time += time;
}

bool Times::isAmongLongest(Microseconds time) const {
  return time >= kShortestStretch &&
         (longest_.size() < kMostStretches || time > longest_.rbegin()->first);
}

void Times::addStretch(Microseconds time, const Entry& entry, const std::string& what) {
  longest_.emplace(time, fmt::format("{:>9}  {} {}", timeText(time), threadText(entry), what));
  if (longest_.size() > kMostStretches) {
    longest_.erase(std::prev(longest_.end()));
  }
}

void Times::show(Screen& screen) const {
  std::vector<std::string> waits;
  for (const auto& [pid, threads] : threads_) {
    for (const auto& [tid, thread] : threads) {
      if (!thread.wait.empty()) {
        waits.push_back(thread.wait);
      }
    }
  }
  screen.addSection("Still waiting when the log ends", waits, kMostRows);

  // These lists have no end worth telling of, so they are cut without a word.
  const auto firstOf = [&](const auto& ranked) {
    std::vector<std::string> rows;
    for (const auto& [time, row] : ranked) {
      if (screen.showsAll() || rows.size() < kMostRows - 1) {
        rows.push_back(row);
      }
    }
    return rows;
  };
  std::multimap<Microseconds, std::string, std::greater<>> ranked;
  for (const auto& [name, sum] : calls_) {
    ranked.emplace(sum.time, fmt::format("{:>9}  {}, {}", timeText(sum.time), name,
                                         counted(sum.count, "call")));
  }
  if (hasDurations_) {
    screen.addSection("Time in calls, without waits for children", firstOf(ranked), kMostRows);
  }
  screen.addSection("Longest stretches", firstOf(longest_), kMostRows);
}

}  // namespace chaperone::report
