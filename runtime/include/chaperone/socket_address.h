#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "chaperone/api.h"

namespace chaperone {

// The value of a SockAddr argument: a `struct sockaddr` of any family and any length, even one
// that is too short for its family.
class CHAPERONE_API SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(std::string bytes) : bytes_(std::move(bytes)) {}

  // Reads "1.2.3.4:80", "[::1]:80", "/a/path" or "@abstract". Throws Error.
  static SocketAddress parse(std::string_view text);

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] int family() const;  // AF_UNSPEC if there is none

  // AF_UNSPEC has these too, as IPv4: only connect(2) takes it to mean no address.
  [[nodiscard]] std::optional<int> port() const;
  [[nodiscard]] std::optional<std::string> host() const;  // numeric, without brackets

  [[nodiscard]] std::optional<std::string> unixPath() const;  // as passed; not an abstract name

  // Takes "10.0.0.0/8", "::1/128" or a bare address. An IPv4-mapped IPv6 address counts as the
  // IPv4 address. Throws Error on a malformed block.
  [[nodiscard]] bool isInNetwork(std::string_view block) const;

  // The form that parse() reads; the family's name for other families.
  [[nodiscard]] std::string text() const;

 private:
  std::string bytes_;
};

}  // namespace chaperone
