// Records system calls, signals and the ends of processes.

#include <cstddef>
#include <cstdint>
#include <string>

#include "call_summary.h"
#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

// Arguments are read on first use and then kept. By the exit, a call may have changed the
// directory that its path starts from, or written over a length or timeout that it was given.
void keepWhatTheCallMayChange(const Call& call) {
  const auto args = call.info().args;
  for (std::size_t i = 0; i < args.size(); ++i) {
    try {
      if (args[i].kind == ArgKind::Path) {
        static_cast<void>(call.arg<Path>(i).absolute());
      } else if (args[i].kind == ArgKind::Struct && args[i].direction == Direction::InOut) {
        std::string value(args[i].size, '\0');
        call.arg<AnyStruct>(i).copyTo(value.data(), value.size());
      }
    } catch (const ArgumentError&) {
      continue;  // the record will show the address instead
    }
  }
}

class Audit final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"calls", "all", "calls and classes to record, separated by commas"},
      Parameter{"failed", "false", "record only calls that fail and processes that a signal kills"},
      Parameter{"summary", "false", "print only counts, errors and times per call, at the end"},
      Parameter{"bytes", "64", "how many bytes of each buffer to record"},
  };

  void configure(Setup& setup) override {
    setup.setRole(Role::Observe);
    setup.entries() = setup.exits() = parseCallList(setup.text("calls"));
    failedOnly_ = setup.flag("failed");
    summaryOnly_ = setup.flag("summary");
    bufferLimit_ = static_cast<std::size_t>(setup.integer("bytes", 0, kMostBytes));
  }

  void any_entry(Call& call) override {
    if (call.isRecheck()) {
      return;
    }
    if (call.info().result == ResultKind::Never) {
      record(call);
      call.skipExit();
    } else if (!summaryOnly_) {
      keepWhatTheCallMayChange(call);
    }
  }

  void any_exit(Call& call, Integer& /*result*/) override { record(call); }

  void onSignal(Signal& signal) override {
    if (summaryOnly_ || failedOnly_) {
      return;
    }
    Event event{.message = "received " + signalName(signal.number),
                .details = {{"signal", symbolValue(signalName(signal.number))},
                            {"code", signedValue(signal.code)}}};
    if (signal.sender != 0) {
      event.message += " from process " + std::to_string(signal.sender);
      event.details.push_back({"sender", signedValue(signal.sender)});
    }
    report(event);
  }

  void onProcessEnd(const ProcessEnd& end) override {
    if (summaryOnly_) {
      return;
    }
    if (end.signal != 0) {
      const std::string name = signalName(end.signal);
      report({.message = "killed by " + name + (end.dumpedCore ? " (core dumped)" : ""),
              .details = {{"signal", symbolValue(name)},
                          {"core_dumped", booleanValue(end.dumpedCore)}}});
    } else if (!failedOnly_) {
      report({.message = "exited with " + std::to_string(end.exitCode),
              .details = {{"exit_code", signedValue(end.exitCode)}}});
    }
  }

  void onTreeEnd() override {
    if (summaryOnly_) {
      for (const Event& row : summary_->rows()) {
        report(row);
      }
    }
  }

 private:
  static constexpr std::int64_t kMostBytes = 1 << 20;

  void record(const Call& call) {
    const bool hasResult = call.hasResult();
    const bool failed = hasResult && call.error() != 0;
    if (failedOnly_ && !failed) {
      return;
    }
    if (summaryOnly_) {
      summary_->add(call.info().name, failed, hasResult ? call.nanoseconds() : 0);
      return;
    }
    const bool interrupted = hasResult && call.wasInterrupted();
    report({.action = Action::Allow,
            .message = interrupted ? "interrupted by a signal; the kernel may restart it" : "",
            .withCall = true,
            .bufferLimit = bufferLimit_});
  }

  bool failedOnly_ = false;
  bool summaryOnly_ = false;
  std::size_t bufferLimit_ = 0;
  Shared<audit::CallSummary> summary_;
};

}  // namespace

CHAPERONE_SUPERVISOR(Audit, "audit", "records calls with their decoded arguments and results")
