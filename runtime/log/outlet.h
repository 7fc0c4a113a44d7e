#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "chaperone/descriptor.h"
#include "runtime/base/write_fully.h"

namespace chaperone {

// Writes lines to a pipe, socket or terminal. It waits for a slow reader, and the program with it,
// unless someone is trying to end the program. The lines then wait in memory.
class Outlet {
 public:
  using Test = std::function<bool()>;

  static constexpr std::size_t kMostBacklog = std::size_t{16} << 20;

  void setUrgency(Test isUrgent) { isUrgent_ = std::move(isUrgent); }

  // Of a failure, `written` counts the whole lines that have arrived.
  WriteOutcome write(int fd, std::string_view lines);

  // Waits until the reader has taken the rest, or has gone, or the test holds.
  void drain(const Test& givesUp);

 private:
  void offerBacklog();

  Test isUrgent_;
  Descriptor stream_;  // only while there is a backlog
  std::string backlog_;
  std::size_t sent_ = 0;  // of that
};

}  // namespace chaperone
