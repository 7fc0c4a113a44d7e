#pragma once

#include <chrono>
#include <string>

#include "runtime/log/record.h"

namespace chaperone {

// Records as JSON Lines, as docs/events.md describes them. The output is also safe on a terminal.
class JsonFormat {
 public:
  void appendLine(std::string& out, const Record& record);

 private:
  void appendTime(std::string& out, std::chrono::system_clock::time_point time);

  std::chrono::sys_seconds second_ = std::chrono::sys_seconds::min();
  std::string secondText_;  // `second_` in RFC 3339, up to the decimal point
};

}  // namespace chaperone
