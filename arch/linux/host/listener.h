#pragma once

#include <cstdint>
#include <optional>

#include "arch/linux/host/channel.h"
#include "arch/linux/host/kernel.h"
#include "chaperone/descriptor.h"

namespace chaperone {

// Our end of seccomp_unotify(2), as the Kernel shows it.
class Listener {
 public:
  void expectFrom(Channel launcher) { launcher_ = std::move(launcher); }

  // What to poll; -1 if there will be no notification.
  [[nodiscard]] int descriptor() const;

  // Takes what poll(2) has said of it. True if receive() will not block.
  bool noteEvents(int events);

  std::optional<Notification> receive();

  void endExchange() { partner_ = 0; }

  bool reply(const Notification& notification, std::optional<std::int64_t> result);

 private:
  void shareProcessor(bool shares) const;

  std::optional<Channel> launcher_;
  Descriptor file_;
  std::uint32_t partner_ = 0;  // the thread that we have just replied to
};

}  // namespace chaperone
