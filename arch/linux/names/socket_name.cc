#include "arch/linux/names/socket_name.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <utility>

#include "arch/linux/host/socket_tables.h"
#include "arch/linux/names/held_lookup.h"
#include "arch/linux/task/descriptor_fetch.h"

namespace chaperone {

namespace {

// Empty where a container refuses the call. A thread may also have another descriptor table than
// its process's first thread.
Descriptor takeByPidfd(const Task& task, int fd, std::uint64_t inode) {
  constexpr int kPidfdThread = O_EXCL;  // since Linux 6.9
  Descriptor owner(static_cast<int>(::syscall(SYS_pidfd_open, task.tid(), kPidfdThread)));
  if (!owner) {
    owner = Descriptor(static_cast<int>(::syscall(SYS_pidfd_open, task.pid(), 0)));
  }
  Descriptor socket(static_cast<int>(::syscall(SYS_pidfd_getfd, owner.get(), fd, 0)));
  struct stat status{};
  return ::fstat(socket.get(), &status) == 0 && status.st_ino == inode ? std::move(socket)
                                                                       : Descriptor();
}

SocketAddress endOf(const Descriptor& socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (ask(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    return {};
  }
  return SocketAddress({reinterpret_cast<const char*>(&address), size});
}

}  // namespace

SocketAddress localAddress(Task& task, int fd) {
  const Resolution file =
      fd < 0 ? Resolution{}
             : walkFor(task, {.directory = fd, .emptyNamesDirectory = true}, WalkNeeds::Name)
                   .resolution;
  if (!file.path.starts_with("socket:")) {
    return {};
  }
  Descriptor socket = takeByPidfd(task, fd, file.facts.inode);
  if (!socket) {
    socket = fetchDescriptor(task, fd);
  }
  return endOf(socket, ::getsockname);
}

SocketFacts socketFacts(const Task& task, int fd, std::uint64_t inode) {
  SocketFacts facts{.protocol = socketProtocol(task.tid(), fd), .inode = inode};
  if (const Descriptor socket = takeByPidfd(task, fd, inode)) {
    facts.local = endOf(socket, ::getsockname);
    facts.peer = endOf(socket, ::getpeername);
    int protocol = -1;
    socklen_t size = sizeof protocol;
    if (facts.protocol == "NETLINK" &&
        ::getsockopt(socket.get(), SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
        protocol == NETLINK_ROUTE) {
      facts.protocol += "-ROUTE";
    }
  } else {
    findInternetEnds(task.tid(), facts);
  }
  if (facts.protocol.starts_with("UNIX")) {
    facts.peerInode = findUnixPeer(inode);
  } else if (facts.protocol.ends_with("v6")) {
    facts.protocol.resize(facts.protocol.size() - 2);  // the addresses tell
  }
  return facts;
}

}  // namespace chaperone
