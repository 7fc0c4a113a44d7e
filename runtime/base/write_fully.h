#pragma once

#include <cstddef>
#include <string_view>

namespace chaperone {

struct WriteOutcome {
  std::size_t written = 0;
  int error = 0;  // 0 if all was written
};

// Writes all of `bytes`, waiting if the descriptor is non-blocking. A failure is only returned:
// it raises neither SIGPIPE nor SIGXFSZ.
WriteOutcome writeFully(int fd, std::string_view bytes);

}  // namespace chaperone
