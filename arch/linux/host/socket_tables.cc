#include "arch/linux/host/socket_tables.h"

#include <fmt/format.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <string_view>

#include "arch/linux/host/proc_files.h"
#include "chaperone/descriptor.h"

namespace chaperone {
namespace {

template <class T>
SocketAddress addressOf(const T& address) {
  return SocketAddress({reinterpret_cast<const char*>(&address), sizeof address});
}

// proc_net(5) has the host as words in our byte order, then a colon and the port, all in hex.
SocketAddress parseEnd(std::string_view text) {
  constexpr int kHex = 16;
  constexpr std::size_t kWordDigits = 8;
  const std::size_t colon = text.find(':');
  const auto port =
      htons(static_cast<in_port_t>(numberAt(text.substr(colon + 1), 0, kHex).value_or(0)));
  std::array<std::uint32_t, 4> host{};
  for (std::size_t i = 0; i < std::min(colon / kWordDigits, host.size()); ++i) {
    host.at(i) = static_cast<std::uint32_t>(
        numberAt(text.substr(i * kWordDigits, kWordDigits), 0, kHex).value_or(0));
  }
  if (port == 0) {
    return {};
  }
  if (colon == kWordDigits) {
    return addressOf(sockaddr_in{.sin_family = AF_INET, .sin_port = port, .sin_addr = {host[0]}});
  }
  sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = port};
  std::memcpy(&address.sin6_addr, host.data(), sizeof host);
  return addressOf(address);
}

}  // namespace

std::string socketProtocol(int tid, int fd) {
  std::array<char, 64> name{};
  ::getxattr(fmt::format("/proc/{}/fd/{}", tid, fd).c_str(), "system.sockprotoname", name.data(),
             name.size() - 1);
  return name.data();
}

void findInternetEnds(int tid, SocketFacts& socket) {
  constexpr std::size_t kInodeColumn = 9;
  if (!socket.protocol.starts_with("TCP") && !socket.protocol.starts_with("UDP")) {
    return;
  }
  const std::string table =
      readProcFile(tid, fmt::format("net/{}{}", socket.protocol.starts_with('T') ? "tcp" : "udp",
                                    socket.protocol.ends_with('6') ? "6" : ""));
  for (const auto part : std::views::split(table, '\n')) {
    std::string_view line(part.begin(), part.end());
    if (numberAt(line, kInodeColumn) == socket.inode) {
      line.remove_prefix(line.find(": ") + 2);
      socket.local = parseEnd(line);
      socket.peer = parseEnd(line.substr(line.find(' ') + 1));
    }
  }
}

std::uint64_t findUnixPeer(std::uint64_t inode) {
  struct Question {
    nlmsghdr header;
    unix_diag_req body;
  };
  struct Answer {
    nlmsghdr header;
    unix_diag_msg body;
    nlattr attribute;
    std::uint32_t peer;
  };
  const Question question{{.nlmsg_len = sizeof question,
                           .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                           .nlmsg_flags = NLM_F_REQUEST},
                          {.sdiag_family = AF_UNIX,
                           .udiag_ino = static_cast<std::uint32_t>(inode),
                           .udiag_show = UDIAG_SHOW_PEER,
                           .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  Answer answer{};
  const bool isAnswered =
      kernel && ::send(kernel.get(), &question, sizeof question, 0) > 0 &&
      ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer;
  return isAnswered && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                 answer.attribute.nla_type == UNIX_DIAG_PEER
             ? answer.peer
             : 0;
}

}  // namespace chaperone
