#include "time_limit.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "proc_facts.h"

namespace confine {
namespace {

using namespace chaperone;
using namespace std::chrono_literals;

// For make to remove a half-written target, and for an editor to give the terminal back.
constexpr auto kTimeToClearUp = 2s;
constexpr auto kTimeToExit = 1s;

constexpr std::array kSurvivable{SIGCHLD, SIGCONT, SIGURG,  SIGWINCH,
                                 SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};

bool wouldKill(int tid, int signal) {
  constexpr int kHex = 16;
  const std::string status = readProc(tid, "status");
  const std::uint64_t seenTo =
      numberIn(status, "SigCgt", kHex).value_or(0) | numberIn(status, "SigIgn", kHex).value_or(0);
  return (seenTo >> (signal - 1) & 1) == 0 && std::ranges::count(kSurvivable, signal) == 0;
}

}  // namespace

TimeLimit::TimeLimit(Rule rule) : rule_(std::move(rule)) {
  constexpr double kLongest = 1e9;
  const std::optional<double> seconds =
      parseAmount(rule_.value, {{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}});
  if (!seconds || *seconds > kLongest) {
    rule_.reject("give a number of seconds above 0, such as 30 or 2.5, or write 10m, 2h or 1d");
  }
  span_ = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(*seconds));
}

Clock::time_point TimeLimit::enforce(RtIfc& runtime, bool isCommand) {
  const Clock::time_point now = Clock::now();
  if (!nextStep_) {
    nextStep_ = now + span_;
  }
  if (now < *nextStep_) {
    return *nextStep_;
  }
  if (stage_ == Stage::Running) {
    runtime.log("the time is up, so the command is ended: {}", rule_.asOption());
  }
  for (const int pid : runtime.treeProcesses()) {
    if (stage_ == Stage::Running) {
      ::kill(pid, SIGTERM);
      ::kill(pid, SIGCONT);
    } else if (stage_ == Stage::Asked && isCommand && pid == runtime.pid()) {
      runtime.exitProcess(kStatus);
    } else {
      // A child that it is just making has never run, and will not.
      ::kill(pid, SIGKILL);
    }
  }
  nextStep_ = now + (stage_ == Stage::Running ? kTimeToClearUp : kTimeToExit);
  stage_ = stage_ == Stage::Running ? Stage::Asked : Stage::Forced;
  return *nextStep_;
}

void TimeLimit::mendSignal(RtIfc& runtime, Signal& signal) const {
  if (hasBitten() && wouldKill(runtime.tid(), signal.number)) {
    signal.suppress = true;
    runtime.exitProcess(kStatus);
  }
}

}  // namespace confine
