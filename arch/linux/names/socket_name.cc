#include "arch/linux/names/socket_name.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>

#include "arch/linux/names/held_lookup.h"
#include "runtime/base/descriptor.h"

namespace chaperone {

SocketAddress localAddress(Task& task, int fd) {
  const Resolution file =
      fd < 0 ? Resolution{}
             : walkFor(task, {.directory = fd, .emptyNamesDirectory = true}, WalkNeeds::Name)
                   .resolution;
  if (!file.path.starts_with("socket:")) {
    return {};
  }

  constexpr int kPidfdThread = O_EXCL;  // since Linux 6.9
  Descriptor owner(static_cast<int>(::syscall(SYS_pidfd_open, task.tid(), kPidfdThread)));
  if (!owner) {
    owner = Descriptor(static_cast<int>(::syscall(SYS_pidfd_open, task.pid(), 0)));
  }
  const Descriptor socket(static_cast<int>(::syscall(SYS_pidfd_getfd, owner.get(), fd, 0)));

  // A thread may have another descriptor table than its process's first thread.
  struct stat status{};
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (::fstat(socket.get(), &status) != 0 || status.st_ino != file.facts.inode) {
    throw ArgumentError(EPERM, ArgumentError::Blame::Monitor,
                        "cannot look at a socket: pidfd_getfd is refused");
  }
  if (::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    return {};
  }
  return SocketAddress({reinterpret_cast<const char*>(&address), size});
}

}  // namespace chaperone
