#include "runtime/base/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "runtime/base/write_fully.h"

namespace chaperone {
namespace {

constexpr std::chrono::milliseconds kPause{200};

}  // namespace

Progress::Progress(std::string job, std::uint64_t total)
    : job_(std::move(job)),
      total_(total),
      hasTerminal_(::isatty(STDERR_FILENO) != 0),
      next_(std::chrono::steady_clock::now() + kPause) {}

void Progress::show(std::uint64_t done) {
  if (!hasTerminal_ || std::chrono::steady_clock::now() < next_) {
    return;
  }
  next_ = std::chrono::steady_clock::now() + kPause;
  isShown_ = true;
  writeFully(STDERR_FILENO,
             total_ > 0 ? fmt::format("\r{}: {}%", job_, std::min(done, total_) * 100 / total_)
                        : fmt::format("\r{}: {}", job_, done));
}

void Progress::erase() {
  if (std::exchange(isShown_, false)) {
    writeFully(STDERR_FILENO, "\r\x1b[K");
  }
}

}  // namespace chaperone
