#pragma once

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace confine {

// The command has the user's ids and no capability. While this lives, so have we.
class CommandsRights {
 public:
  CommandsRights() {
    ::syscall(SYS_capget, &header_, ours_.data());
    auto none = ours_;
    for (auto& part : none) {
      part.effective = 0;
    }
    ::syscall(SYS_capset, &header_, none.data());
  }
  CommandsRights(const CommandsRights&) = delete;
  CommandsRights& operator=(const CommandsRights&) = delete;
  ~CommandsRights() { ::syscall(SYS_capset, &header_, ours_.data()); }

 private:
  __user_cap_header_struct header_{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> ours_{};
};

}  // namespace confine
