#include "runtime/decode/address_pattern.h"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>

#include "chaperone/errors.h"
#include "runtime/base/printable.h"

namespace chaperone {
namespace {

std::vector<std::string> addressesOf(const std::string& host) {
  if (host.find('/') != std::string::npos) {
    std::ignore = SocketAddress().isInNetwork(host);  // which checks the block
    return {host};
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    throw Error(fmt::format("cannot look up '{}': {}", printable(host), ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  std::vector<std::string> addresses;
  for (; found != nullptr; found = found->ai_next) {
    const SocketAddress address({reinterpret_cast<char*>(found->ai_addr), found->ai_addrlen});
    addresses.push_back(address.host().value_or(""));
  }
  return addresses;
}

int parsePort(std::string_view text) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw Error(fmt::format("'{}' is not a port", printable(text)));
  }
  return port;
}

}  // namespace

AddressPattern::AddressPattern(std::string_view text, std::string_view startDirectory) {
  if (text.starts_with('@')) {
    unixName_ = text;
    return;
  }
  if (text.starts_with('/') || text.starts_with('.')) {
    unixName_ = std::filesystem::weakly_canonical(std::filesystem::path(startDirectory) / text);
    return;
  }
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && (text.find(':') == colon || text[colon - 1] == ']')) {
    if (text.substr(colon + 1) != "*") {
      port_ = parsePort(text.substr(colon + 1));
    }
    text = text.substr(0, colon);
  } else if (text.find_first_not_of("0123456789") == std::string_view::npos) {
    port_ = parsePort(std::exchange(text, {}));
  }
  if (text.starts_with('[') && text.ends_with(']')) {
    text = text.substr(1, text.size() - 2);
  }
  if (!text.empty() && text != "*") {
    blocks_ = addressesOf(std::string(text));
  }
}

bool AddressPattern::matches(const SocketAddress& address) const {
  if (!unixName_.empty()) {
    return address.family() == AF_UNIX &&
           (address.text() == unixName_ || matchesSocketFile(address.unixPath().value_or("")));
  }
  const auto holdsIt = [&](const std::string& block) { return address.isInNetwork(block); };
  return address.port() && (!port_ || port_ == address.port()) &&
         (blocks_.empty() || std::ranges::any_of(blocks_, holdsIt));
}

// A connected socket has its peer's name as that was bound, perhaps relative or through a link.
bool AddressPattern::matchesSocketFile(std::string_view path) const {
  if (path.empty() || !unixName_.starts_with('/')) {
    return false;
  }
  const std::filesystem::path name = std::filesystem::path(path).lexically_normal();
  std::error_code error;
  return name.is_absolute()
             ? name == unixName_ || std::filesystem::equivalent(name, unixName_, error)
             : unixName_.ends_with("/" + name.string());
}

}  // namespace chaperone
