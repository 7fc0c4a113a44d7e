#pragma once

#include <linux/seccomp.h>

#include <cstdint>
#include <optional>

#include "arch/linux/host/channel.h"
#include "runtime/base/descriptor.h"

namespace chaperone {

using Notification = seccomp_notif;

// Our end of seccomp_unotify(2). A thread whose notification we have received can only be killed
// until we reply; before that, any signal makes it withdraw.
class Listener {
 public:
  // The launcher will send the descriptor, or hang up, once it has installed the filter.
  void expectFrom(Channel launcher) { launcher_ = std::move(launcher); }

  // False if there will be no notification.
  [[nodiscard]] bool isOpen() const { return descriptor() >= 0; }

  // What to poll.
  [[nodiscard]] int descriptor() const;

  // Takes what poll(2) has said of it. True if receive() will not block.
  bool noteEvents(int events);

  // Nothing if the thread has withdrawn.
  std::optional<Notification> receive();

  // We have turned to something else, perhaps on another processor.
  void endExchange() { partner_ = 0; }

  // False if the thread has been killed. With no result, the kernel runs the call.
  bool reply(const Notification& notification, std::optional<std::int64_t> result);

 private:
  void shareProcessor(bool shares) const;

  std::optional<Channel> launcher_;
  Descriptor file_;
  std::uint32_t partner_ = 0;  // the thread that we have just replied to
};

}  // namespace chaperone
