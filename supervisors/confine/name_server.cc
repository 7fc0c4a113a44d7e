#include "name_server.h"

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "side_thread.h"

namespace confine {
namespace {

using chaperone::SocketAddress;

constexpr std::size_t kMostServers = 16;
constexpr int kMostLookupsAtOnce = 64;

struct Post {
  int socket;
  bool isServerAllowed;
  std::shared_ptr<NameBook> book;
  std::atomic<int> lookups = 0;
};

void answer(Post& post, const DnsQuery& query, const sockaddr_in& client) {
  const std::string reply = post.book->reply(query, post.isServerAllowed);
  ::sendto(post.socket, reply.data(), reply.size(), MSG_DONTWAIT,
           reinterpret_cast<const sockaddr*>(&client), sizeof client);
}

void serve(const std::shared_ptr<Post>& post) {
  for (std::array<char, NS_PACKETSZ> packet{};;) {
    sockaddr_in client{};
    socklen_t size = sizeof client;
    const ssize_t count = ::recvfrom(post->socket, packet.data(), packet.size(), 0,
                                     reinterpret_cast<sockaddr*>(&client), &size);
    if (count < 0 && errno != EINTR) {
      return;
    }
    const std::optional<DnsQuery> query =
        parseDnsQuery({packet.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
    if (!query) {
      continue;
    }
    const auto answerAside = [post, asked = *query, client] {
      answer(*post, asked, client);
      --post->lookups;
    };
    if (!post->book->mayLookUp(*query, post->isServerAllowed)) {
      answer(*post, *query, client);
    } else if (++post->lookups > kMostLookupsAtOnce || !startThread(answerAside)) {
      answerAside();
    }
  }
}

// The port is ours for TCP too, or a connection that we took for a query could reach a stranger.
std::optional<int> openPost(const std::shared_ptr<NameBook>& book, bool isServerAllowed) {
  constexpr int kAttempts = 16;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    sockaddr_in own{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* name = reinterpret_cast<sockaddr*>(&own);
    socklen_t size = sizeof own;
    const int tcp = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int udp = ::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (tcp >= 0 && udp >= 0 && ::bind(tcp, name, size) == 0 &&
        ::getsockname(tcp, name, &size) == 0 && ::bind(udp, name, size) == 0 &&
        startThread([post = std::make_shared<Post>(udp, isServerAllowed, book)] { serve(post); })) {
      return ntohs(own.sin_port);
    }
    ::close(tcp);
    ::close(udp);
  }
  return std::nullopt;
}

}  // namespace

std::optional<SocketAddress> NameServer::standInFor(const SocketAddress& server, bool isAllowed) {
  if (!ports_.contains(server.text())) {
    const std::optional<int> port =
        ports_.size() < kMostServers ? openPost(book_, isAllowed) : std::nullopt;
    if (!port) {
      return std::nullopt;
    }
    ports_[server.text()] = *port;
    servers_[*port] = server;
  }
  return SocketAddress::parse((server.family() == AF_INET6 ? "[::ffff:127.0.0.1]:" : "127.0.0.1:") +
                              std::to_string(ports_[server.text()]));
}

std::optional<SocketAddress> NameServer::serverBehind(const SocketAddress& standIn) const {
  const auto found = servers_.find(standIn.port().value_or(0));
  return found != servers_.end() && standIn.isInNetwork("127.0.0.1") ? std::optional(found->second)
                                                                     : std::nullopt;
}

}  // namespace confine
