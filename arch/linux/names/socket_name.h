#pragma once

#include "arch/linux/task/task.h"
#include "chaperone/socket_address.h"

namespace chaperone {

// As getsockname(2) on a descriptor of the thread; none for another kind of file. Throws
// ArgumentError.
SocketAddress localAddress(Task& task, int fd);

// Works on a thread that is running, and makes no call in it.
SocketFacts socketFacts(const Task& task, int fd, std::uint64_t inode);

}  // namespace chaperone
