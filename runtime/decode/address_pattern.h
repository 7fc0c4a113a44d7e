#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/socket_address.h"

namespace chaperone {

// Socket addresses as a user writes them: HOST, HOST:PORT, :PORT, [IPV6]:PORT, /path or @abstract.
// A host is a name, an address, a block or *.
class AddressPattern {
 public:
  // Looks a name up, once. Throws Error.
  AddressPattern(std::string_view text, std::string_view startDirectory);

  [[nodiscard]] bool matches(const SocketAddress& address) const;
  [[nodiscard]] bool matchesSocketFile(std::string_view path) const;

 private:
  std::string unixName_;             // absolute, or with its @
  std::vector<std::string> blocks_;  // none is any host
  std::optional<int> port_;
};

}  // namespace chaperone
