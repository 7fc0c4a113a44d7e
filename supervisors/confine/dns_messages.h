#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/socket_address.h"

// As much of RFC 1035 as it takes to answer a question for addresses.

namespace confine {

struct DnsQuery {
  std::string name;   // in lower case, with no last dot; odd bytes are escaped with a backslash
  int family = 0;     // of the addresses that it asks for; AF_UNSPEC for any other record
  std::string start;  // the header and the question, as they came
};

enum class DnsOutcome : std::uint8_t { Found = 0, Failed = 2, NoSuchName = 3 };

std::optional<DnsQuery> parseDnsQuery(std::string_view packet);

// With those addresses that are of the query's family, as far as they fit a datagram.
std::string dnsReply(const DnsQuery& query, DnsOutcome outcome,
                     const std::vector<chaperone::SocketAddress>& addresses);

}  // namespace confine
