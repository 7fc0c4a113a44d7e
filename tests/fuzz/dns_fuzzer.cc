// The queries that a confined command sends to the monitor's name server.

#include <arpa/nameser.h>

#include "supervisors/confine/dns_messages.h"
#include "supervisors/confine/net_policy.h"
#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;
  using namespace confine;

  const std::optional<DnsQuery> query = parseDnsQuery(fuzz::asText(data, size));
  if (!query) {
    return 0;
  }
  std::vector addresses(40, SocketAddress::parse("192.0.2.1:0"));
  addresses.resize(80, SocketAddress::parse("[2001:db8::1]:0"));
  const std::string reply = dnsReply(*query, DnsOutcome::Found, addresses);
  fuzz::require(reply.size() <= NS_PACKETSZ, "a reply fits a datagram");
  fuzz::require(!parseDnsQuery(reply), "a reply is never answered");
  fuzz::require(
      !NameRule{".example.org"}.matches(query->name) || query->name.find('\\') == std::string::npos,
      "no escaped dot passes for a domain's");
  return 0;
}
