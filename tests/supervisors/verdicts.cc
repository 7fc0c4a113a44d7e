// Meets getsid(2), which no C library calls by itself, with the action that `mode` names.

#include <cstdlib>
#include <exception>

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

class Verdicts : public SupIfc {
 public:
  static constexpr std::array<Parameter, 4> kParameters{{
      {"mode", "allow", "what to do"},
      {"value", "0", "what `fake` and `result` return and `count` starts from"},
      {"only", "0", "if not 0, subscribe to this argument alone"},
      {"to", "", "the supervisor that `switch` hands over to"},
  }};

  void configure(Setup& setup) override {
    mode_ = setup.choice("mode", {"allow", "fake", "count", "abort", "kill", "throw", "crash",
                                  "suppress", "timer", "switch", "result", "throw-mute", "catch"});
    value_ = setup.integer("value");
    successor_ = setup.text("to");
    if (mode_ != "result") {
      setup.exits() = {};
    }
    if (const std::int64_t only = setup.integer("only"); only != 0) {
      setup.entries().remove(Sys::getsid);
      setup.entries().add(Sys::getsid, {{.arg = 0, .value = only}});
    }
  }

  void getsid_entry(Integer& /*pid*/) override {
    if (mode_ == "fake") {
      fake(value_);
    } else if (mode_ == "count") {
      fake(++value_);
    } else if (mode_ == "abort") {
      abort(EACCES, "not today");
    } else if (mode_ == "kill") {
      kill(SIGTERM);
    } else if (mode_ == "throw") {
      throw Error("out of order");
    } else if (mode_ == "throw-mute") {
      throw Error("");  // made by our libstdc++, and destroyed by the monitor's
    } else if (mode_ == "catch") {
      try {
        abort(0);
      } catch (const Error&) {
        fake(value_ + std::uncaught_exceptions());
      }
    } else if (mode_ == "crash") {
      std::ignore = std::raise(SIGSEGV);
    } else if (mode_ == "timer") {
      setTimer(1);
    } else if (mode_ == "switch") {
      switchTo(successor_);
    }
  }

  void getsid_exit(Integer& /*pid*/, Integer& result) override { result.set(value_); }

  void onSignal(Signal& signal) override {
    log("signal {} from {}", signal.number, signal.sender == pid() ? "itself" : "another");
    signal.suppress = mode_ == "suppress";
  }

  void onTimer() override {
    if (++value_ == 3) {
      kill(SIGTERM, "the third tick");
    }
  }

 private:
  std::string mode_;
  std::string successor_;
  std::int64_t value_ = 0;
};

}  // namespace

CHAPERONE_SUPERVISOR(Verdicts, "verdicts", "meets getsid with the chosen action")
