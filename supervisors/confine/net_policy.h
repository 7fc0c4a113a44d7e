#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/socket_address.h"
#include "rules.h"

namespace confine {

// Which IPv4 and IPv6 addresses the command may reach, and listen on.
class NetPolicy {
 public:
  // Takes net and listen. A name is resolved now, once. Throws Error.
  void add(const Rule& rule);

  [[nodiscard]] bool isEmpty() const { return peers_.empty() && ports_.empty(); }
  [[nodiscard]] bool mayReach(const chaperone::SocketAddress& address) const;
  [[nodiscard]] bool mayListenOn(const chaperone::SocketAddress& address) const;

  // The names that were resolved, as lines of hosts(5).
  [[nodiscard]] const std::string& hosts() const { return hosts_; }

 private:
  struct Range {
    std::string block;
    std::optional<int> port;  // nothing for any
  };

  std::vector<std::string> blocksOf(const Rule& rule, std::string host);
  static bool covers(const std::vector<Range>& ranges, const chaperone::SocketAddress& address);

  std::vector<Range> peers_;
  std::vector<Range> ports_;
  std::string hosts_;
};

inline constexpr int kDnsPort = 53;

bool isHostName(std::string_view host);
bool isLoopback(const chaperone::SocketAddress& address);

// The host as a rule spells it.
std::string hostOf(const chaperone::SocketAddress& address);

}  // namespace confine
