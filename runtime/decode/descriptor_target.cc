#include "runtime/decode/descriptor_target.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <charconv>
#include <string_view>

namespace chaperone {
namespace {

std::optional<SocketFacts> socketNamed(Tracee& tracee, int fd, std::string_view path) {
  constexpr std::string_view kPrefix = "socket:[";
  if (!path.starts_with(kPrefix)) {
    return std::nullopt;
  }
  std::uint64_t inode = 0;
  std::from_chars(path.data() + kPrefix.size(), path.data() + path.size(), inode);
  return tracee.socketFacts(fd, inode);
}

// An end with no address goes by its inode, as in ss(8).
std::string endText(const SocketAddress& address, std::uint64_t inode) {
  const bool isUnix = address.family() == AF_UNIX && address.bytes().size() > sizeof(sa_family_t);
  if (isUnix || address.port().value_or(0) != 0) {
    return address.text();
  }
  return inode != 0 ? fmt::format("[{}]", inode) : "";
}

}  // namespace

std::optional<SocketFacts> findSocket(Tracee& tracee, int fd) {
  return socketNamed(tracee, fd, tracee.descriptorPath(fd));
}

std::string descriptorTarget(Tracee& tracee, std::int64_t fd) {
  try {
    std::string path = tracee.descriptorPath(static_cast<int>(fd));
    const std::optional<SocketFacts> socket = socketNamed(tracee, static_cast<int>(fd), path);
    if (!socket || socket->protocol.empty()) {
      return path;
    }
    const std::string peer = endText(socket->peer, socket->peerInode);
    return fmt::format("{} {}{}{}", socket->protocol, endText(socket->local, socket->inode),
                       peer.empty() ? "" : "->", peer);
  } catch (const ArgumentError&) {
    return {};
  }
}

}  // namespace chaperone
