#pragma once

#include <cstdint>
#include <string>

#include "chaperone/socket_address.h"

namespace chaperone {

// What a socket is. What cannot be found out is empty.
struct SocketFacts {
  std::string protocol;  // as the kernel calls it, such as TCP or UNIX-STREAM
  SocketAddress local;
  SocketAddress peer;
  std::uint64_t inode = 0;
  std::uint64_t peerInode = 0;  // of a Unix socket
};

}  // namespace chaperone
