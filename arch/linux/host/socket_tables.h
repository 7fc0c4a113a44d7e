#pragma once

#include <cstdint>
#include <string>

#include "runtime/backend/socket_facts.h"

// What the kernel tells of a socket that we do not hold.

namespace chaperone {

// Such as "TCPv6". Empty if we may not look.
std::string socketProtocol(int tid, int fd);

// Fills in both ends of a TCP or UDP socket, from the list of all in the thread's network.
void findInternetEnds(int tid, SocketFacts& socket);

// The other end's inode; 0 if there is none, or it is in another network namespace.
std::uint64_t findUnixPeer(std::uint64_t inode);

}  // namespace chaperone
