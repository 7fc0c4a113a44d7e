#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "chaperone/supervisor.h"
#include "rules.h"

namespace confine {

using Clock = std::chrono::steady_clock;

// `timeout`: asks the tree to end, then makes it, and gives the command the status of timeout(1).
class TimeLimit {
 public:
  static constexpr int kStatus = 124;

  explicit TimeLimit(Rule rule);  // throws Error

  // Returns when to call again. Time runs from the first call, which is in the command.
  Clock::time_point enforce(chaperone::RtIfc& runtime, bool isCommand);
  [[nodiscard]] bool hasBitten() const { return stage_ != Stage::Running; }

  // In the command: a signal that would end it must not choose its status.
  void mendSignal(chaperone::RtIfc& runtime, chaperone::Signal& signal) const;

 private:
  enum class Stage : std::uint8_t { Running, Asked, Forced };

  Rule rule_;
  Clock::duration span_{};
  std::optional<Clock::time_point> nextStep_;
  Stage stage_ = Stage::Running;
};

}  // namespace confine
