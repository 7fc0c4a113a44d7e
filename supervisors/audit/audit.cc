// Records system calls, signals and the ends of processes.

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "call_summary.h"
#include "chaperone/backtrace.h"
#include "chaperone/call_selector.h"
#include "chaperone/chaperone.h"
#include "signal_event.h"

namespace {

using namespace chaperone;

class Audit final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"calls", "all", "calls, classes and events to record; !NAME leaves one out"},
      Parameter{"path", "", "record only calls on a path or descriptor that fits this glob"},
      Parameter{"address", "", "record only calls on this socket address, such as :443"},
      Parameter{"failed", "false", "record only calls that fail and processes that a signal kills"},
      Parameter{"slower", "0", "record only calls that take at least this long, such as 20ms"},
      Parameter{"times", "false", "show the time of day and each call's duration"},
      Parameter{"stack", "false", "add each call's backtrace"},
      Parameter{"summary", "false", "print only counts, errors and times per call, at the end"},
      Parameter{"bytes", "64", "how many bytes of each buffer to record"},
  };

  void configure(Setup& setup) override {
    setup.setRole(Role::Observe);
    selector_ = CallSelector(setup);
    Subscription calls = selector_.calls();
    if (std::ranges::any_of(kResumedWaits, [&](Sys wait) { return calls.has(wait); })) {
      calls.add(Sys::restart_syscall);
    }
    setup.entries() = setup.exits() = calls;
    failedOnly_ = setup.flag("failed");
    summaryOnly_ = setup.flag("summary");
    showsStack_ = setup.flag("stack") && !summaryOnly_;
    isNarrowed_ = !setup.text("path").empty() || !setup.text("address").empty() || failedOnly_;
    if (const std::string siblings = selector_.suggestSiblings(); !siblings.empty()) {
      *advice_ = "no call fit calls=" + setup.text("calls") + "; " + siblings;
    }
    leastNanoseconds_ = setup.microseconds("slower") * 1000;
    bufferLimit_ = static_cast<std::size_t>(setup.integer("bytes", 0, kMostBytes));
    if (!showsStack_ && !selector_.needsStops()) {
      setup.acceptRecords(summaryOnly_ ? 0 : bufferLimit_);
    }
    display_ = {.time = setup.flag("times"), .colour = true};
    if (!failedOnly_ && !summaryOnly_) {
      setup.watchWaits(std::max(kLongWaitMilliseconds, leastNanoseconds_ / 1'000'000));
    }
  }

  void any_entry(Call& call) override {
    advice_->clear();
    if (!selector_.selects(call)) {
      call.skipExit();
      return;
    }
    if (!summaryOnly_) {
      keepArguments(call, bufferLimit_);
    }
    // An exec takes the stack with it, and a wait is not to be disturbed.
    if (showsStack_ && !failedOnly_) {
      stacks_[stackKey(call)] = backtracer_->trace(*this);
    }
    if (call.info().result == ResultKind::Never) {
      record(call);
      call.skipExit();
    }
  }

  void onWait(Call& call) override {
    tell({.message = "still waiting",
          .withCall = true,
          .bufferLimit = bufferLimit_,
          .details = {{"waiting", booleanValue(true)}},
          .stack = showsStack_ ? stacks_[stackKey(call)] : std::span<const StackFrame>()});
  }

  void any_exit(Call& call, Integer& /*result*/) override { record(call); }

  void onFork(int parentPid) override {
    parent_ = parentPid;
    stacks_.clear();
    lastSignalStack_.clear();
  }

  void onSignal(Signal& signal) override {
    const bool wantsStack = showsStack_ && (audit::isCrash(signal) || !isNarrowed_);
    std::vector<StackFrame> stack =
        wantsStack ? backtracer_->trace(*this) : std::vector<StackFrame>();
    if (failedOnly_) {
      lastSignalStack_ = std::move(stack);
    } else if (!summaryOnly_) {
      Event event = audit::eventFor(signal);
      event.stack = stack;
      tell(std::move(event));
    }
  }

  void onProcessEnd(const ProcessEnd& end) override {
    if (summaryOnly_ || (failedOnly_ && end.signal == 0)) {
      return;
    }
    Event event{.message = "exited with " + std::to_string(end.exitCode),
                .details = {{"exit_code", signedValue(end.exitCode)}}};
    if (end.signal != 0) {
      const std::string name = signalName(end.signal);
      event = {.message = "killed by " + name + (end.dumpedCore ? " (core dumped)" : ""),
               .details = {{"signal", symbolValue(name)},
                           {"core_dumped", booleanValue(end.dumpedCore)}}};
      event.stack = lastSignalStack_;
    }
    if (parent_ != 0) {
      event.details.push_back({"parent", signedValue(parent_)});
    }
    tell(std::move(event));
  }

  void onTreeEnd() override {
    if (!advice_->empty() && ::isatty(STDERR_FILENO) != 0) {
      report({.message = *advice_});
    }
    if (summaryOnly_) {
      for (const Event& row : summary_->rows()) {
        report(row);
      }
    }
  }

 private:
  static constexpr std::int64_t kMostBytes = 1 << 20;
  static constexpr std::int64_t kLongWaitMilliseconds = 250;
  static constexpr std::array kResumedWaits{Sys::poll, Sys::nanosleep, Sys::clock_nanosleep,
                                            Sys::futex};

  void record(const Call& call) {
    std::vector<StackFrame> stack = takeStack(call);
    const bool failed = call.hasResult() && call.error() != 0;
    if ((failedOnly_ && !failed) || call.nanoseconds() < leastNanoseconds_) {
      return;
    }
    if (summaryOnly_) {
      summary_->add(call.info().name, failed, call.nanoseconds());
      return;
    }
    if (showsStack_ && failedOnly_) {
      stack = backtracer_->trace(*this);
    }
    const bool wasSlow = call.nanoseconds() >= kLongWaitMilliseconds * 1'000'000;
    tell({.action = Action::Allow,
          .message =
              call.wasInterrupted() ? "interrupted by a signal; the kernel may restart it" : "",
          .withCall = true,
          .bufferLimit = bufferLimit_,
          .stack = stack},
         display_.time || leastNanoseconds_ > 0 || wasSlow);
  }

  // A thread that runs a program takes the process's id.
  [[nodiscard]] int stackKey(const Call& call) const {
    return call.info().has(Effect::NamesRun) ? 0 : tid();
  }

  std::vector<StackFrame> takeStack(const Call& call) {
    auto kept = stacks_.extract(stackKey(call));
    return kept ? std::move(kept.mapped()) : std::vector<StackFrame>();
  }

  void tell(Event event, bool showsDuration = false) {
    event.display = display_;
    event.display.duration = showsDuration;
    report(event);
  }

  CallSelector selector_;
  bool failedOnly_ = false;
  bool summaryOnly_ = false;
  bool showsStack_ = false;
  bool isNarrowed_ = false;
  std::int64_t leastNanoseconds_ = 0;
  std::size_t bufferLimit_ = 0;
  Display display_;
  int parent_ = 0;
  std::map<int, std::vector<StackFrame>> stacks_;  // of the calls under way; see stackKey()
  std::vector<StackFrame> lastSignalStack_;
  Shared<std::string> advice_;  // until a call of the kind comes
  Shared<Backtracer> backtracer_;
  Shared<audit::CallSummary> summary_;
};

}  // namespace

CHAPERONE_SUPERVISOR(Audit, "audit", "records calls with their decoded arguments and results")
