#include "arch/linux/host/listener.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <utility>

namespace chaperone {
namespace {

// Of Linux 6.6, which Debian 12's headers lack.
constexpr unsigned long kSetFlags = SECCOMP_IOW(4, std::uint64_t);
constexpr unsigned long kSyncWakeUp = 1;

}  // namespace

int Listener::descriptor() const { return launcher_ ? launcher_->descriptor() : file_.get(); }

bool Listener::noteEvents(int events) {
  if (events == 0) {
    return false;
  }
  if (launcher_) {
    file_ = launcher_->receiveAnyDescriptor();
    launcher_.reset();
    shareProcessor(true);
    return false;
  }
  if ((events & POLLHUP) != 0) {
    file_.reset();  // the last thread is ending
  }
  return file_ && (events & POLLIN) != 0;
}

std::optional<Notification> Listener::receive() {
  Notification notification{};
  if (::ioctl(file_.get(), SECCOMP_IOCTL_NOTIF_RECV, &notification) != 0) {
    return std::nullopt;
  }
  return notification;
}

// Each side then wakes the other on its own processor.
void Listener::shareProcessor(bool shares) const {
  ::ioctl(file_.get(), kSetFlags, shares ? kSyncWakeUp : 0);
}

bool Listener::reply(const Notification& notification, std::optional<std::int64_t> result) {
  seccomp_notif_resp response{.id = notification.id, .val = result.value_or(0)};
  if (!result) {
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  }
  // A thread that found us awake has left another processor idle. Drawn to ours, it could wait
  // behind a third for a whole tick.
  const bool hasWokenUs = std::exchange(partner_, notification.pid) == notification.pid;
  if (!hasWokenUs) {
    shareProcessor(false);
  }
  const bool isSent = ::ioctl(file_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
  if (!hasWokenUs) {
    shareProcessor(true);
  }
  return isSent;
}

}  // namespace chaperone
