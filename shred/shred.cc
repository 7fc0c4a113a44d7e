// Secure deallocation, after J. Chow, B. Pfaff, T. Garfinkel and M. Rosenblum, "Shredding Your
// Garbage: Reducing Data Lifetime Through Secure Deallocation".

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>

#include "chaperone/plugin.h"
#include "preload/protocol.h"
#include "preload/redirection.h"
#include "preloader.h"
#include "program_words.h"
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
    layers_ = {setup.flag("heap"), setup.flag("stack"), setup.flag("pages"), setup.flag("stats")};
    periodMilliseconds_ = parsePeriod(setup.text("period"));

    setup.setRole(Role::Intervene);
    // Whatever the layers, watching memory also has the monitor clear its own stack.
    setup.memory() = {.releases = layers_.pages || (layers_.counts && layers_.heap),
                      .stacks = true};
    setup.entries() = {};
    if (layers_.stack) {
      setup.entries().add(Sys::exit);
    }
    if (layers_.heap || layers_.stack) {
      preloader_.configure(layers_);
      setup.entries().add(Sys::munmap, {{.arg = 0, .value = SHRED_REQUEST_ADDRESS}});
      setup.entries().add(Loans::lendingCalls());
    }
    monitorKeepsCopies_ = redirectAllocators(nullptr, 0) == NotRedirected;
  }

  void onExec() override {
    notes_.forget();
    loans_ = {};
    if (std::exchange(monitorKeepsCopies_, false)) {
      log("the monitor's own heap is not cleared at free: its allocator cannot be redirected");
    }
    if (layers_.stack) {
      stack_.startProgram();
      lastSweep_ = Clock::now();
      setTimer(periodMilliseconds_);
    }
    if (layers_.heap || layers_.stack) {
      preloader_.preload(*this, notes_);
    }
  }

  void onSwitch() override { onExec(); }

  void onFork(int /*parentPid*/) override {
    stack_.forgetThreads();
    lastSweep_ = Clock::now();
    if (layers_.counts) {
      preloader_.takeCount(*this);  // so far it is the parent's
    }
  }

  void any_entry(Call& call) override {
    timed([&] {
      if (call.id() == Sys::exit) {
        stack_.sweepEnding(surroundings());  // the C library keeps it for the next thread
      } else if (call.id() == Sys::munmap) {
        serve(static_cast<std::uint64_t>(call.value(1)));
      } else {
        loans_.record(*this, call);
      }
      if (const auto cover = loans_.takeNewCover()) {
        preloader_.publishLoans(*this, *cover);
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
    sweepTime_ = timed([&] { stack_.sweep(surroundings()); });
    const bool hurries =
        stack_.takeWishForSecondLook() && periodMilliseconds_ > StackLayer::kSecondLook.count();
    if (std::exchange(isHurrying_, hurries) || hurries) {
      setTimer(hurries ? StackLayer::kSecondLook.count() : periodMilliseconds_);
    }
  }

  void onSignal(Signal& signal) override {
    if (layers_.stack && inspect()->wouldDumpCore(signal.number)) {
      timed([&] { stack_.sweepForDump(surroundings()); });
    }
  }

  void onRelease(const Release& release) override {
    if (layers_.counts && release.cause != Release::Cause::Call) {
      statistics_->heapBytes += preloader_.takeCount(*this);
    }
    if (layers_.pages) {
      timed([&] { statistics_->pageBytes += inspect()->clear(release.ranges); });
    }
  }

  void onTreeEnd() override {
    if (layers_.counts) {
      report(statistics_->describe());
    }
  }

 private:
  StackLayer::Surroundings surroundings() {
    return {*this, *statistics_, notes_, loans_, preloader_.isLoaded()};
  }

  void serve(std::uint64_t place) {
    // Without our library, it is just a bad call.
    const auto request =
        preloader_.isLoaded() ? readValue<ShredRequest>(*this, place) : std::nullopt;
    if (!request) {
      return;
    }
    const MemoryRange range{request->range.begin, request->range.end};
    switch (request->kind) {
      case ShredClear:
        return clearBlock(range);
      case ShredIsLent:
        if (loans_.mayBeRead(*this, range)) {
          notes_.tell(*this, Loans::kNote);
          writeValue(*this, place + offsetof(ShredRequest, answer), std::uint32_t{1});
        }
        return;
      case ShredUnmeasurable:
        return notes_.tell(*this,
                           "this program's heap is not cleared at free: its allocator lacks "
                           "an exact malloc_usable_size, or a malloc or realloc of its own");
      case ShredUnreachable:
        return notes_.tell(*this,
                           "this program's heap is cleared only at plain calls of free and "
                           "realloc: an allocator's other functions cannot be redirected");
      case ShredNewLibrary:
        return preloader_.meetLibrary(*this, notes_, range.begin);
      case ShredJumpDown:
        return stack_.beforeJumpDown(surroundings(), range.begin);
      case ShredJumpToZeros:
        return stack_.beforeJumpToZeros(*this, range.begin);
      default:
        return;
    }
  }

  void clearBlock(MemoryRange block) {
    const std::unique_ptr<Inspector> process = inspect();
    for (const MemoryRange& part : loans_.giveUp(*this, notes_, block, Loans::Kind::Block)) {
      statistics_->heapBytes += process->clear(process->writtenPages(part));
    }
  }

  template <class Work>
  Clock::duration timed(Work work) {
    const Clock::time_point start = Clock::now();
    work();
    const Clock::duration time = Clock::now() - start;
    statistics_->longestPause = std::max(statistics_->longestPause, time);
    return time;
  }

  Layers layers_;
  std::int64_t periodMilliseconds_ = 0;
  bool monitorKeepsCopies_ = false;

  Notes notes_;
  Loans loans_;
  Preloader preloader_;
  StackLayer stack_;
  bool isHurrying_ = false;
  Clock::time_point lastSweep_;
  Clock::duration sweepTime_{};
  Shared<Statistics> statistics_;
};

}  // namespace
}  // namespace chaperone::shred

CHAPERONE_SUPERVISOR(chaperone::shred::Shred, "shred",
                     "clears memory as soon as the program is done with it")
