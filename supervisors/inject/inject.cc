// Disturbs chosen calls, to test how a program copes.

#include <cstdint>
#include <map>
#include <string>

#include "chaperone/call_selector.h"
#include "chaperone/chaperone.h"
#include "fault.h"
#include "turns.h"

namespace {

using namespace chaperone;

std::string counted(std::int64_t calls) {
  return std::to_string(calls) + (calls == 1 ? " call" : " calls");
}

class Inject final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"calls", "", "calls, classes and events to hit; !NAME leaves one out (required)"},
      Parameter{"path", "", "match only calls on a path or descriptor that fits this glob"},
      Parameter{"address", "", "match only calls on this socket address, such as :443"},
      Parameter{"nth", "1+", "which matching calls to hit: 3, 3+, 3..6, 3+2 or a list of those"},
      Parameter{"probability", "1", "the chance that each of those is hit"},
      Parameter{"seed", "1", "of that chance; the same seed hits the same calls"},
      Parameter{"errno", "", "fail with this error; EIO if no other fault is given"},
      Parameter{"result", "", "return this number without running the call"},
      Parameter{"short", "", "read or write at most this many bytes"},
      Parameter{"delay", "", "wait this long before the call, such as 20ms"},
      Parameter{"signal", "", "send the thread this signal as it enters the call"},
  };

  void configure(Setup& setup) override {
    if (setup.text("calls").empty()) {
      throw Error("parameter 'calls' is required; name the calls to hit, as in -p calls=write");
    }
    setup.setRole(Role::Intervene);
    selector_ = CallSelector(setup);
    fault_ = inject::Fault::fromParameters(setup);
    tally_->turns.configure(setup);
    for (const char* name : {"calls", "path", "address", "nth", "probability"}) {
      tally_->given[name] = name + ("=" + setup.text(name));
    }
    setup.entries() = selector_.calls();
    for (const CallInfo& call : callTable()) {
      if (fault_.mostBytes && !inject::findLength(call)) {
        setup.entries().remove(call.id);
      }
    }
    if (setup.entries().empty()) {
      throw Error("'short' needs a call that reads or writes, and 'calls' has none");
    }
  }

  // Here a call counts even if an earlier supervisor goes on to decide it.
  void onArrival(Call& call) override {
    hits_.erase(tid());
    if (!selector_.fitsCalls(call)) {
      return;
    }
    ++tally_->ofTheKind;
    if (!selector_.fitsTarget(call) || !tally_->turns.hitsNext()) {
      return;
    }
    ++tally_->chosen;
    hits_[tid()] = tally_->turns.count();
    if (fault_.delayMicroseconds > 0) {
      keepArguments(call, Event::kDefaultBufferLimit);
      tell(Action::Note, "injected a delay", tally_->turns.count());
      delay(fault_.delayMicroseconds);
    }
  }

  void any_entry(Call& call) override {
    const auto hit = hits_.extract(tid());
    if (!hit) {
      return;
    }
    keepArguments(call, Event::kDefaultBufferLimit);
    if (fault_.signal != 0) {
      tell(Action::Note, "injected " + signalName(fault_.signal), hit.mapped());
      sendSignal(fault_.signal);
    }
    if (fault_.error != 0) {
      abort(fault_.error, injected("injected", hit.mapped()), {});
    } else if (fault_.result) {
      fake(*fault_.result, injected("injected", hit.mapped()), {});
    } else if (fault_.mostBytes && inject::shorten(call, *fault_.mostBytes)) {
      tell(Action::Rewrite, "cut to " + std::to_string(*fault_.mostBytes) + " bytes", hit.mapped());
    }
  }

  void onTreeEnd() override {
    if (!tally_->hasInjected) {
      report({.message = "nothing was injected: " + whyNothing()});
    }
  }

 private:
  struct Tally {
    std::map<std::string, std::string> given;  // to NAME=VALUE
    inject::Turns turns;
    std::int64_t ofTheKind = 0;
    std::int64_t chosen = 0;
    bool hasInjected = false;
  };

  std::string injected(const std::string& what, std::int64_t turn) {
    tally_->hasInjected = true;
    return what + " at matching call " + std::to_string(turn);
  }

  void tell(Action action, const std::string& what, std::int64_t turn) {
    report({.action = action, .message = injected(what, turn), .withCall = true});
  }

  [[nodiscard]] std::string whyNothing() const {
    const auto& given = tally_->given;
    if (tally_->chosen > 0) {
      return fault_.mostBytes ? "no call that was chosen asked for more than " +
                                    std::to_string(*fault_.mostBytes) + " bytes"
                              : "an earlier supervisor decided each call that was chosen";
    }
    if (tally_->turns.count() > 0) {
      const bool isRandom = given.at("probability") != "probability=1";
      return counted(tally_->turns.count()) + " matched, too few for " +
             given.at(isRandom ? "probability" : "nth");
    }
    std::string why = "no call fit " + given.at("calls");
    if (tally_->ofTheKind > 0) {
      why = counted(tally_->ofTheKind) + " fit " + given.at("calls") + ", but none " +
            given.at(given.at("path") != "path=" ? "path" : "address");
    }
    const std::string siblings = selector_.suggestSiblings();
    return siblings.empty() ? why : why + "; " + siblings;
  }

  CallSelector selector_;
  inject::Fault fault_;
  std::map<int, std::int64_t> hits_;  // by thread, from a call's arrival to its entry
  Shared<Tally> tally_;
};

}  // namespace

CHAPERONE_SUPERVISOR(Inject, "inject",
                     "fails, cuts or delays chosen calls, to test how a program copes")
