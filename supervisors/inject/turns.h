#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "chaperone/setup.h"

namespace inject {

// Which of the matching calls are hit: the parameters `nth`, `probability` and `seed`.
class Turns {
 public:
  void configure(const chaperone::Setup& setup);

  // Counts one more matching call.
  [[nodiscard]] bool hitsNext();
  [[nodiscard]] std::int64_t count() const { return count_; }

 private:
  struct Range {
    std::int64_t first = 1;
    std::int64_t last = INT64_MAX;
    std::int64_t step = 1;
  };

  std::vector<Range> ranges_;
  double probability_ = 1;
  std::mt19937_64 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a run is to be repeatable
  std::int64_t count_ = 0;
};

}  // namespace inject
