#pragma once

#include "arch/linux/task/task.h"
#include "chaperone/socket_address.h"

namespace chaperone {

// As getsockname(2) on a descriptor of the thread; none for another kind of file. Throws
// ArgumentError.
SocketAddress localAddress(Task& task, int fd);

}  // namespace chaperone
