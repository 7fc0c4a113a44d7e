#include "chaperone/socket_address.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <system_error>

#include "chaperone/constants.h"
#include "chaperone/errors.h"
#include "runtime/base/printable.h"

namespace chaperone {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kPathOffset = offsetof(sockaddr_un, sun_path);
constexpr std::size_t kPathSize = sizeof(sockaddr_un) - kPathOffset;

// The kernel still takes the sockaddr_in6 of RFC 2133, which has no scope.
constexpr std::size_t kShortestInet6 = offsetof(sockaddr_in6, sin6_scope_id);

// Hosts of both families are compared as IPv6, where IPv4 is the block ::ffff:0:0/96.
constexpr std::string_view kMappedPrefix{"\0\0\0\0\0\0\0\0\0\0\xff\xff", 12};

template <class T>
T load(const std::string& bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

template <class T>
std::string store(const T& value) {
  std::string bytes(sizeof value, '\0');
  std::memcpy(bytes.data(), &value, sizeof value);
  return bytes;
}

template <class T>
std::optional<T> parseNumber(std::string_view text) {
  T number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && stop == text.data() + text.size() ? std::optional(number)
                                                                   : std::nullopt;
}

template <class T>
std::optional<T> parseHost(int family, std::string_view text) {
  T host{};
  if (text.find('\0') != kNone || inet_pton(family, std::string(text).c_str(), &host) != 1) {
    return std::nullopt;
  }
  return host;
}

// The 4 or 16 bytes of the host, if the address is long enough for the kernel to take it.
std::optional<std::string> hostBytes(const SocketAddress& address) {
  const std::string& bytes = address.bytes();
  // An IPv4 socket takes AF_UNSPEC for AF_INET in a UDP send and in bind(2).
  if ((address.family() == AF_INET || address.family() == AF_UNSPEC) &&
      bytes.size() >= sizeof(sockaddr_in)) {
    return store(load<sockaddr_in>(bytes).sin_addr);
  }
  if (address.family() == AF_INET6 && bytes.size() >= kShortestInet6) {
    return store(load<sockaddr_in6>(bytes).sin6_addr);
  }
  return std::nullopt;
}

std::string asInet6(const std::string& host) {
  return host.size() == sizeof(in_addr) ? std::string(kMappedPrefix) + host : host;
}

[[noreturn]] void reject(std::string_view text, std::string_view cause) {
  throw Error(fmt::format("bad socket address '{}': {}", printable(text), cause));
}

SocketAddress parseUnix(std::string_view text) {
  if (text.size() > kPathSize) {
    reject(text, fmt::format("a Unix socket's name holds at most {} bytes", kPathSize));
  }
  std::string bytes = store(sa_family_t{AF_UNIX}).append(text);
  if (text.starts_with('@')) {
    bytes[kPathOffset] = '\0';  // unix(7): the length alone ends an abstract name
  } else if (text.find('\0') != kNone) {
    reject(text, "a path cannot hold a NUL byte");
  } else if (text.size() < kPathSize) {
    bytes += '\0';
  }
  return SocketAddress(std::move(bytes));
}

std::optional<SocketAddress> parseInet(std::string_view host, std::uint16_t port) {
  if (const auto inet = parseHost<in_addr>(AF_INET, host)) {
    return SocketAddress(
        store(sockaddr_in{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = *inet}));
  }
  if (!host.starts_with('[') || !host.ends_with(']')) {
    return std::nullopt;
  }
  host = host.substr(1, host.size() - 2);
  const std::size_t percent = host.find('%');
  const auto inet6 = parseHost<in6_addr>(AF_INET6, host.substr(0, percent));
  const auto scope = parseNumber<std::uint32_t>(percent == kNone ? "0" : host.substr(percent + 1));
  if (!inet6 || !scope) {
    return std::nullopt;
  }
  return SocketAddress(store(sockaddr_in6{.sin6_family = AF_INET6,
                                          .sin6_port = htons(port),
                                          .sin6_addr = *inet6,
                                          .sin6_scope_id = *scope}));
}

struct Network {
  std::string host;  // as IPv6
  unsigned bits;
};

Network parseNetwork(std::string_view block) {
  const std::size_t slash = block.find('/');
  std::string host;
  if (const auto inet = parseHost<in_addr>(AF_INET, block.substr(0, slash))) {
    host = store(*inet);
  } else if (const auto inet6 = parseHost<in6_addr>(AF_INET6, block.substr(0, slash))) {
    host = store(*inet6);
  }
  const auto width = static_cast<unsigned>(host.size() * 8);
  const auto bits = slash == kNone ? width : parseNumber<unsigned>(block.substr(slash + 1));
  if (host.empty() || !bits || *bits > width) {
    throw Error(fmt::format("bad network '{}': write it like 10.0.0.0/8, fe80::/10 or 127.0.0.1",
                            printable(block)));
  }
  return {asInet6(host), *bits + 128 - width};
}

std::string familyName(int family) {
  for (const ConstantSet* set : constantSets()) {
    for (const Constant& member : set->members) {
      if (member.value == family && member.name.starts_with("AF_")) {
        return std::string(member.name);
      }
    }
  }
  return fmt::format("AF_{}", family);
}

}  // namespace

SocketAddress SocketAddress::parse(std::string_view text) {
  if (text.starts_with('@') || text.find('/') != kNone) {
    return parseUnix(text);
  }
  const std::size_t colon = text.rfind(':');
  if (colon == kNone || text.ends_with(']')) {
    reject(text, "write it like 1.2.3.4:80, [::1]:80, /a/path or @abstract");
  }
  const auto port = parseNumber<std::uint16_t>(text.substr(colon + 1));
  if (!port) {
    reject(text, "the port must be a number from 0 to 65535");
  }
  const auto address = parseInet(text.substr(0, colon), *port);
  if (!address) {
    reject(text, "the host must be numeric, like 1.2.3.4 or [::1]");
  }
  return *address;
}

int SocketAddress::family() const {
  return bytes_.size() < sizeof(sa_family_t) ? AF_UNSPEC : load<sa_family_t>(bytes_);
}

std::optional<int> SocketAddress::port() const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  if (!hostBytes(*this)) {
    return std::nullopt;
  }
  return ntohs(load<sockaddr_in>(bytes_).sin_port);
}

std::optional<std::string> SocketAddress::host() const {
  const auto bytes = hostBytes(*this);
  if (!bytes) {
    return std::nullopt;
  }
  std::array<char, INET6_ADDRSTRLEN> name{};
  return inet_ntop(bytes->size() == sizeof(in_addr) ? AF_INET : AF_INET6, bytes->data(),
                   name.data(), name.size());
}

std::optional<std::string> SocketAddress::unixPath() const {
  if (family() != AF_UNIX || bytes_.size() <= kPathOffset || bytes_[kPathOffset] == '\0') {
    return std::nullopt;
  }
  // unix(7): the path ends at a NUL or at the end of the address, whichever comes first.
  const std::string path = bytes_.substr(kPathOffset, kPathSize);
  return path.substr(0, path.find('\0'));
}

bool SocketAddress::isInNetwork(std::string_view block) const {
  const Network network = parseNetwork(block);
  const auto bytes = hostBytes(*this);
  if (!bytes) {
    return false;
  }
  const std::string own = asInet6(*bytes);
  if (own.starts_with(kMappedPrefix) && network.bits < kMappedPrefix.size() * 8) {
    return false;  // an IPv6 block such as ::/0 holds no IPv4 hosts
  }
  for (unsigned bit = 0; bit < network.bits; ++bit) {
    const auto difference = static_cast<unsigned char>(own[bit / 8] ^ network.host[bit / 8]);
    if ((difference & (0x80U >> (bit % 8))) != 0) {
      return false;
    }
  }
  return true;
}

std::string SocketAddress::text() const {
  const bool isBlank = bytes_.find_first_not_of('\0') >= offsetof(sockaddr_in, sin_zero);
  if (const auto name = host(); name && !isBlank) {
    if (family() != AF_INET6) {
      return fmt::format("{}:{}", *name, port().value_or(0));
    }
    const std::uint32_t scope =
        bytes_.size() < sizeof(sockaddr_in6) ? 0 : load<sockaddr_in6>(bytes_).sin6_scope_id;
    return fmt::format("[{}{}]:{}", *name, scope == 0 ? "" : fmt::format("%{}", scope),
                       port().value_or(0));
  }
  if (const auto path = unixPath()) {
    // A bare name such as "@x" or "1.2.3.4:80" must not pass for another kind of address.
    return path->starts_with('@') || path->find('/') == kNone ? "./" + *path : *path;
  }
  if (family() == AF_UNIX && bytes_.size() > kPathOffset) {
    return "@" + bytes_.substr(kPathOffset + 1, kPathSize - 1);
  }
  return familyName(family());
}

}  // namespace chaperone
