#include "runtime/base/write_fully.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

namespace chaperone {
namespace {

WriteOutcome writeAndWait(int fd, std::string_view bytes) {
  WriteOutcome outcome;
  while (outcome.written < bytes.size() && outcome.error == 0) {
    const std::string_view rest = bytes.substr(outcome.written);
    const ssize_t count = ::write(fd, rest.data(), rest.size());
    if (count > 0) {
      outcome.written += static_cast<std::size_t>(count);
    } else if (count == 0) {
      outcome.error = EIO;
    } else if (errno == EAGAIN) {
      // O_NONBLOCK belongs to the open file, which the program shares and may change.
      pollfd wanted{.fd = fd, .events = POLLOUT};
      ::poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      outcome.error = errno;
    }
  }
  return outcome;
}

}  // namespace

WriteOutcome writeFully(int fd, std::string_view bytes) {
  // Blocked for a moment rather than ignored, since the command would inherit a disposition.
  sigset_t quiet;
  sigemptyset(&quiet);
  sigaddset(&quiet, SIGPIPE);
  sigaddset(&quiet, SIGXFSZ);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &quiet, &before);

  const WriteOutcome outcome = writeAndWait(fd, bytes);
  if (outcome.error != 0) {
    const timespec noWait{};
    sigtimedwait(&quiet, nullptr, &noWait);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return outcome;
}

}  // namespace chaperone
