#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "chaperone/event.h"

namespace audit {

// Counts, errors and times per call.
class CallSummary {
 public:
  // `call` must outlive the summary, as the names in the call table do.
  void add(std::string_view call, bool failed, std::int64_t nanoseconds);

  // One note for each call, the most time first, and one for the total.
  [[nodiscard]] std::vector<chaperone::Event> rows() const;

 private:
  struct Tally {
    std::int64_t calls = 0;
    std::int64_t errors = 0;
    std::int64_t nanoseconds = 0;
  };

  static chaperone::Event row(std::string_view label, const Tally& tally);

  std::map<std::string_view, Tally> byCall_;
  Tally total_;
};

}  // namespace audit
