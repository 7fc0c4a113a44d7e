#include "net_policy.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <tuple>

#include "chaperone/errors.h"

namespace confine {
namespace {

using chaperone::SocketAddress;

constexpr int kLastPort = 65535;

std::vector<std::string> resolve(const Rule& rule, const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &first); error != 0) {
    rule.reject(std::string("cannot resolve the name: ") + ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<std::string> hosts;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    const SocketAddress address({reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen});
    if (const auto host = address.host()) {
      hosts.push_back(*host);
    }
  }
  return hosts;
}

}  // namespace

void NetPolicy::add(const Rule& rule) {
  const bool isListen = rule.word == Word::Listen;
  const std::size_t colon = rule.value.rfind(':');
  const bool hasHost = colon != std::string::npos;
  if (rule.value.find("://") != std::string::npos || rule.value.ends_with(']') || colon == 0 ||
      (!hasHost && !isListen)) {
    rule.reject(isListen ? "write it like 8080, 0.0.0.0:8080 or [::]:8080"
                         : "write it like example.org:443, 10.0.0.0/8:* or [::1]:80");
  }
  const std::string portText = rule.value.substr(colon + 1);
  const std::optional<int> port = parseNumber(portText, kLastPort);
  if (portText != "*" && port.value_or(0) == 0) {
    rule.reject("the port must be a number from 1 to 65535, or * for any");
  }
  const std::vector<std::string> blocks = hasHost ? blocksOf(rule, rule.value.substr(0, colon))
                                                  : std::vector<std::string>{"127.0.0.0/8", "::1"};
  for (const std::string& block : blocks) {
    (isListen ? ports_ : peers_).push_back({block, port});
  }
}

std::vector<std::string> NetPolicy::blocksOf(const Rule& rule, std::string host) {
  if (host == "*") {
    return {"0.0.0.0/0", "::/0"};
  }
  if (isHostName(host)) {
    std::vector<std::string> addresses = resolve(rule, host);
    for (const std::string& address : addresses) {
      if (host != "localhost") {
        hosts_.append(address).append(" ").append(host).append("\n");
      }
    }
    return addresses;
  }
  if (host.starts_with('[') && host.find(']') != std::string::npos) {
    host.erase(host.find(']'), 1).erase(0, 1);  // [fd00::]/8 or [fd00::/8]
  } else if (host.find(':') != std::string::npos) {
    rule.reject("put an IPv6 address in brackets, as in [::1]:80");
  }
  try {
    std::ignore = SocketAddress().isInNetwork(host);
  } catch (const chaperone::Error& error) {
    rule.reject(error.what());
  }
  return {host};
}

bool NetPolicy::covers(const std::vector<Range>& ranges, const SocketAddress& address) {
  return std::ranges::any_of(ranges, [&](const Range& range) {
    return (!range.port || range.port == address.port()) && address.isInNetwork(range.block);
  });
}

bool NetPolicy::mayReach(const SocketAddress& address) const { return covers(peers_, address); }

bool NetPolicy::mayListenOn(const SocketAddress& address) const { return covers(ports_, address); }

// No top-level domain starts with a digit, so 10.1 is a mistake rather than a name.
bool isHostName(std::string_view host) {
  if (host.ends_with('.')) {
    host.remove_suffix(1);
  }
  const std::string_view top = host.substr(host.rfind('.') + 1);
  return !std::ranges::all_of(top, [](unsigned char c) { return std::isdigit(c) != 0; }) &&
         std::ranges::all_of(host, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
         });
}

bool isLoopback(const SocketAddress& address) {
  return address.isInNetwork("127.0.0.0/8") || address.isInNetwork("::1");
}

std::string hostOf(const SocketAddress& address) {
  const std::string host = address.host().value_or("");
  if (address.isInNetwork("0.0.0.0/0")) {
    return host.substr(host.rfind(':') + 1);
  }
  return "[" + host + "]";
}

}  // namespace confine
