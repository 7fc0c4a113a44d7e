#include "net_policy.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <memory>
#include <tuple>

#include "chaperone/errors.h"

namespace confine {
namespace {

using chaperone::SocketAddress;

constexpr int kLastPort = 65535;

// By IANA's registries of special addresses. The last two stand for IPv4 addresses, which may be
// any of the others.
constexpr std::array kClosedToWildcards{
    "0.0.0.0/8",     "10.0.0.0/8",   "100.64.0.0/10",  "127.0.0.0/8",    "169.254.0.0/16",
    "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3",    "::/96",
    "fc00::/7",      "fe80::/9",     "ff00::/8",       "64:ff9b:1::/48", "2002::/16"};

std::vector<std::string> blocksOf(const Rule& rule, std::string host) {
  if (host == "*") {
    return {"0.0.0.0/0", "::/0"};
  }
  if (host.find('*') != std::string::npos) {
    rule.reject(rule.word == Word::Net
                    ? "a wildcard stands before a domain, as in *.example.org:443"
                    : "give one address, or * for all");
  }
  if (isHostName(host)) {
    const Lookup found = lookUp(host);
    if (found.error != 0) {
      rule.reject(std::string("cannot resolve the name: ") + ::gai_strerror(found.error));
    }
    std::vector<std::string> blocks;
    blocks.reserve(found.addresses.size());
    for (const SocketAddress& address : found.addresses) {
      blocks.push_back(address.host().value_or(""));
    }
    return blocks;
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

}  // namespace

bool NameRule::matches(std::string_view host) const {
  return isWildcard() ? host.ends_with(name) && isHostName(host) : host == name;
}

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
  const std::string host = hasHost ? rule.value.substr(0, colon) : "";
  if (const bool isWildcard = host.starts_with("*.");
      !isListen && isHostName(host.substr(isWildcard ? 2 : 0))) {
    names_.push_back({plainHostName(host.substr(isWildcard ? 1 : 0)), port});
    return;
  }
  allowsAnyHost_ |= !isListen && host == "*";
  for (const std::string& block :
       hasHost ? blocksOf(rule, host) : std::vector<std::string>{"127.0.0.0/8", "::1"}) {
    (isListen ? ports_ : peers_).push_back({block, port});
  }
}

bool NetPolicy::covers(const std::vector<Range>& ranges, const SocketAddress& address) {
  return std::ranges::any_of(ranges, [&](const Range& range) {
    return (!range.port || range.port == address.port()) && address.isInNetwork(range.block);
  });
}

bool NetPolicy::mayReach(const SocketAddress& address) const { return covers(peers_, address); }

bool NetPolicy::mayListenOn(const SocketAddress& address) const { return covers(ports_, address); }

Lookup lookUp(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  Lookup found{.error = ::getaddrinfo(name.c_str(), nullptr, &hints, &first)};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    found.addresses.emplace_back(
        std::string(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen));
  }
  return found;
}

std::string plainHostName(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name.ends_with('.') ? name.substr(0, name.size() - 1) : name;
}

// No top-level domain starts with a digit, so 10.1 is a mistake rather than a name.
bool isHostName(std::string_view host) {
  if (host.ends_with('.')) {
    host.remove_suffix(1);
  }
  const std::string_view top = host.substr(host.rfind('.') + 1);
  return !host.starts_with('.') && host.find("..") == std::string_view::npos &&
         !std::ranges::all_of(top, [](unsigned char c) { return std::isdigit(c) != 0; }) &&
         std::ranges::all_of(host, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
         });
}

bool isLoopback(const SocketAddress& address) {
  return address.isInNetwork("127.0.0.0/8") || address.isInNetwork("::1");
}

bool isPublic(const SocketAddress& address) {
  // Behind NAT64, every IPv4 host has such an address.
  if (address.isInNetwork("64:ff9b::/96")) {
    sockaddr_in inner{.sin_family = AF_INET};
    address.bytes().copy(reinterpret_cast<char*>(&inner.sin_addr), sizeof inner.sin_addr,
                         offsetof(sockaddr_in6, sin6_addr) + sizeof(in6_addr) - sizeof(in_addr));
    return isPublic(SocketAddress({reinterpret_cast<const char*>(&inner), sizeof inner}));
  }
  return std::ranges::none_of(kClosedToWildcards,
                              [&](const char* block) { return address.isInNetwork(block); });
}

std::string hostOf(const SocketAddress& address) {
  const std::string host = address.host().value_or("");
  if (address.isInNetwork("0.0.0.0/0")) {
    return host.substr(host.rfind(':') + 1);
  }
  return "[" + host + "]";
}

}  // namespace confine
