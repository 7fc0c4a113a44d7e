// Secure deallocation, after J. Chow, B. Pfaff, T. Garfinkel and M. Rosenblum, "Shredding Your
// Garbage: Reducing Data Lifetime Through Secure Deallocation".

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "chaperone/plugin.h"
#include "heap_layer.h"
#include "stack_layer.h"
#include "statistics.h"

namespace chaperone::shred {
namespace {

std::int64_t parsePeriod(const std::string& text) {
  constexpr double kShortest = 0.001;
  constexpr double kLongest = 86400;
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc{} || end != text.data() + text.size() || std::isnan(seconds) ||
      seconds < kShortest || seconds > kLongest) {
    throw Error(fillIn("period must be a number of seconds from 0.001 to 86400, not '{}'", {text}));
  }
  return std::llround(seconds * 1000);
}

class Shred : public Supervisor {
 public:
  static constexpr std::array<Parameter, 5> kParameters{{
      {"heap", "true", "clear a block when it is freed"},
      {"stack", "true", "clear dead stack periodically, and before a core dump"},
      {"pages", "true", "clear written pages before the kernel gets them back"},
      {"period", "1", "seconds between two sweeps of the stacks"},
      {"stats", "false", "report the bytes cleared and the longest wait at the end"},
  }};

  void configure(Setup& setup) override {
    clearsHeap_ = setup.flag("heap");
    clearsStack_ = setup.flag("stack");
    clearsPages_ = setup.flag("pages");
    reports_ = setup.flag("stats");
    periodMilliseconds_ = parsePeriod(setup.text("period"));

    setup.setRole(Role::Intervene);
    setup.memory() = {.releases = clearsPages_ || (reports_ && clearsHeap_),
                      .stacks = clearsStack_};
    setup.entries() = {};
    if (clearsStack_) {
      setup.entries().add(Sys::exit);
    }
    if (clearsHeap_) {
      heap_.configure(setup, clearsPages_, reports_);
    }
  }

  void onExec() override {
    if (clearsStack_) {
      stack_.forget();
      lastSweep_ = Clock::now();
      setTimer(periodMilliseconds_);
    }
    if (clearsHeap_) {
      heap_.preload(*this);
    }
  }

  void onSwitch() override { onExec(); }

  void onFork(int /*parentPid*/) override {
    stack_.forget();
    lastSweep_ = Clock::now();
    if (reports_) {
      heap_.takeCount(*this);  // so far it is the parent's
    }
  }

  void any_entry(Call& call) override {
    timed([&] {
      if (call.id() == Sys::exit) {
        stack_.sweepEnding(*this, *statistics_);  // the C library keeps it for the next thread
      } else {
        statistics_->heapBytes +=
            heap_.serve(*this, static_cast<std::uint64_t>(call.arg<Integer>(0).get()),
                        static_cast<std::uint64_t>(call.arg<Integer>(1).get()));
      }
    });
  }

  void onTimer() override {
    // However many threads there are, the program gets most of the time.
    constexpr int kRestPerSweep = 3;
    const Clock::time_point now = Clock::now();
    if (now - lastSweep_ < sweepTime_ * (1 + kRestPerSweep)) {
      return;
    }
    statistics_->longestWait = std::max(statistics_->longestWait, now - lastSweep_);
    lastSweep_ = now;
    sweepTime_ = timed([&] { stack_.sweep(*this, *statistics_); });
  }

  void onSignal(Signal& signal) override {
    if (clearsStack_ && inspect()->wouldDumpCore(signal.number)) {
      stack_.forget();
      timed([&] { stack_.sweep(*this, *statistics_); });
    }
  }

  void onRelease(const Release& release) override {
    if (reports_ && release.cause != Release::Cause::Call) {
      statistics_->heapBytes += heap_.takeCount(*this);
    }
    if (clearsPages_) {
      timed([&] { statistics_->pageBytes += inspect()->clear(release.ranges); });
    }
  }

  void onTreeEnd() override {
    if (reports_) {
      report(statistics_->describe());
    }
  }

 private:
  template <class Work>
  Clock::duration timed(Work work) {
    const Clock::time_point start = Clock::now();
    work();
    const Clock::duration time = Clock::now() - start;
    statistics_->longestPause = std::max(statistics_->longestPause, time);
    return time;
  }

  bool clearsHeap_ = true;
  bool clearsStack_ = true;
  bool clearsPages_ = true;
  bool reports_ = false;
  std::int64_t periodMilliseconds_ = 0;

  HeapLayer heap_;
  StackLayer stack_;
  Clock::time_point lastSweep_;
  Clock::duration sweepTime_{};
  Shared<Statistics> statistics_;
};

}  // namespace
}  // namespace chaperone::shred

CHAPERONE_SUPERVISOR(chaperone::shred::Shred, "shred",
                     "clears memory as soon as the program is done with it")
