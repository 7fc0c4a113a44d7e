#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model.h"

namespace anomaly {

// Where one thread is in its program's automaton. A signal handler has a trail of its own, so that
// it does not matter where it comes in.
class Trail {
 public:
  // `state` is nothing if any next step will do.
  struct Point {
    std::optional<StateKey> state = StateKey::start();
    std::string words = "the thread's start";  // for an alert
    bool hasHadSignal = false;
  };

  [[nodiscard]] const Point& last() const { return last_; }
  void moveTo(Point point) { last_ = std::move(point); }

  void enterHandler() {
    // One that leaves by longjmp(3) never returns.
    constexpr std::size_t kMostDepth = 32;
    if (interrupted_.size() == kMostDepth) {
      interrupted_.erase(interrupted_.begin());
    }
    interrupted_.push_back(std::exchange(last_, {StateKey::signal(), "a signal"}));
  }

  void leaveHandler() {
    if (!interrupted_.empty()) {
      last_ = std::move(interrupted_.back());
      interrupted_.pop_back();
      last_.hasHadSignal = true;
    }
  }

 private:
  Point last_;
  std::vector<Point> interrupted_;
};

}  // namespace anomaly
