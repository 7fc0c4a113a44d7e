// Counts window events, and with `act` does something at the first fill after `after` spills.

#include <array>
#include <csignal>

#include "chaperone/plugin.h"

namespace {

using chaperone::Parameter;
using chaperone::WindowFrame;

class Windows : public chaperone::Supervisor {
 public:
  static constexpr std::array<Parameter, 2> kParameters{
      {{"act", "count", "count, throw, kill or zero"}, {"after", "0", "spills to let pass"}}};

  void configure(chaperone::Setup& setup) override {
    act_ = setup.choice("act", {"count", "throw", "kill", "zero"});
    after_ = setup.integer("after");
  }

  void onWindowSpill(WindowFrame& frame) override {
    ++spills_;
    unaligned_ += frame.returnAddress() % 4 != 0 ? 1 : 0;
  }

  void onWindowFill(WindowFrame& frame) override {
    nested_ += frame.origin() == WindowFrame::Origin::Spill ? 1 : 0;
    unaligned_ += frame.returnAddress() % 4 != 0 ? 1 : 0;
    if (spills_ < after_) {
      return;
    }
    if (act_ == "throw") {
      throw chaperone::Error("as asked");
    }
    if (act_ == "kill") {
      kill(SIGKILL, "as asked");
    } else if (act_ == "zero") {
      frame.setReturnAddress(0);
    }
  }

  void onWindowFlush(WindowFrame& /*frame*/) override { ++flushes_; }

  void onProcessEnd(const chaperone::ProcessEnd& /*end*/) override {
    log("{} {} {} {}", spills_, nested_, flushes_, unaligned_);
  }

 private:
  std::string act_;
  std::int64_t after_ = 0;
  std::int64_t spills_ = 0;
  std::int64_t nested_ = 0;
  std::int64_t flushes_ = 0;
  std::int64_t unaligned_ = 0;
};

}  // namespace

CHAPERONE_SUPERVISOR(Windows, "windows", "counts window events")
