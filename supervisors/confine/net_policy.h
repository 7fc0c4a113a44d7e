#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/socket_address.h"
#include "rules.h"

namespace confine {

using Port = std::optional<int>;  // nothing for any

// A `net` rule with a host's name, or with `*.` and a domain.
struct NameRule {
  std::string name;  // as plainHostName() gives it; a wildcard's starts with its dot
  Port port;

  [[nodiscard]] bool isWildcard() const { return name.starts_with('.'); }
  [[nodiscard]] bool matches(std::string_view host) const;
};

// Which IPv4 and IPv6 addresses the command may reach, and listen on.
class NetPolicy {
 public:
  // Takes net and listen. Throws Error.
  void add(const Rule& rule);

  [[nodiscard]] bool isEmpty() const { return peers_.empty() && ports_.empty() && names_.empty(); }
  [[nodiscard]] bool mayReach(const chaperone::SocketAddress& address) const;  // by its number
  [[nodiscard]] bool mayListenOn(const chaperone::SocketAddress& address) const;

  [[nodiscard]] const std::vector<NameRule>& names() const { return names_; }
  [[nodiscard]] bool allowsAnyHost() const { return allowsAnyHost_; }

 private:
  struct Range {
    std::string block;
    Port port;
  };

  static bool covers(const std::vector<Range>& ranges, const chaperone::SocketAddress& address);

  std::vector<Range> peers_;
  std::vector<Range> ports_;
  std::vector<NameRule> names_;
  bool allowsAnyHost_ = false;
};

inline constexpr int kDnsPort = 53;

struct Lookup {
  int error = 0;  // of getaddrinfo(3)
  std::vector<chaperone::SocketAddress> addresses;
};

// By the monitor's own resolver. It may take seconds.
Lookup lookUp(const std::string& name);

bool isHostName(std::string_view host);
std::string plainHostName(std::string name);  // in lower case, with no last dot

bool isLoopback(const chaperone::SocketAddress& address);

// False for one of this machine, its link or a private network, and for a group's.
bool isPublic(const chaperone::SocketAddress& address);

// The host as a rule spells it.
std::string hostOf(const chaperone::SocketAddress& address);

}  // namespace confine
