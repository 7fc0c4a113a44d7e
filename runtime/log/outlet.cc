#include "runtime/log/outlet.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <climits>
#include <cstring>

namespace chaperone {
namespace {

constexpr int kStepMilliseconds = 50;

// A stream that has failed is ready too: the write then says how.
bool awaitRoom(int fd, int milliseconds) {
  pollfd stream{.fd = fd, .events = POLLOUT};
  return ::poll(&stream, 1, milliseconds) > 0;
}

// A pipe with any room takes this much at once, and apart from the program's writes; see pipe(7).
std::string_view firstPiece(std::string_view lines) {
  const std::size_t end = lines.find('\n');
  return lines.substr(0, end < PIPE_BUF ? end + 1 : PIPE_BUF);
}

}  // namespace

WriteOutcome Outlet::write(int fd, std::string_view lines) {
  std::size_t written = 0;
  while (written < lines.size() && !stream_) {
    if (awaitRoom(fd, kStepMilliseconds)) {
      const WriteOutcome piece = writeFully(fd, firstPiece(lines.substr(written)));
      written += piece.written;
      if (piece.error != 0) {
        return {lines.substr(0, written).rfind('\n') + 1, piece.error};
      }
    } else if (isUrgent_ && isUrgent_()) {
      stream_ = Descriptor(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    }
  }
  if (stream_) {
    backlog_.append(lines.substr(written));
    offerBacklog();
  }
  if (backlog_.size() > kMostBacklog) {
    drain(isUrgent_);
  }
  return {lines.size()};
}

void Outlet::offerBacklog() {
  while (sent_ < backlog_.size() && awaitRoom(stream_.get(), 0)) {
    const WriteOutcome piece =
        writeFully(stream_.get(), firstPiece(std::string_view(backlog_).substr(sent_)));
    sent_ = piece.error == 0 ? sent_ + piece.written : backlog_.size();
  }
  if (sent_ == backlog_.size()) {
    ::explicit_bzero(backlog_.data(), backlog_.size());  // events quote the program's memory
    backlog_.clear();
    sent_ = 0;
    stream_.reset();
  }
}

void Outlet::drain(const Test& givesUp) {
  while (stream_ && (awaitRoom(stream_.get(), 0) || !givesUp || !givesUp())) {
    awaitRoom(stream_.get(), kStepMilliseconds);
    offerBacklog();
  }
}

}  // namespace chaperone
