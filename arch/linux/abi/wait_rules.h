#pragma once

#include <cstddef>
#include <cstdint>

#include "chaperone/call_table.h"

// The waits that fail with EINTR even where no handler has run; see signal(7).

namespace chaperone {

enum class Timeout : std::uint8_t { None, Milliseconds, Timespec, SocketReceive, SocketSend };

struct WaitRule {
  Sys call;
  Timeout timeout;
  std::size_t arg;  // the timeout, or the socket
  std::int64_t resultAtTimeout;
};

// Null for any other call.
const WaitRule* findWaitRule(Sys call);

// Whether this number is such a wait on some ABI.
bool mayBeUnfinishedWait(int number);

}  // namespace chaperone
