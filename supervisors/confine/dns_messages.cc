#include "dns_messages.h"

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <resolv.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "net_policy.h"

namespace confine {
namespace {

// Short, so that a resolver with a cache soon follows a new address.
constexpr std::uint16_t kSecondsToLive = 5;
constexpr std::uint16_t kPointerToQuestion = (NS_CMPRSFLGS << 8) | NS_HFIXEDSZ;

void append(std::string& packet, std::uint16_t number) {
  packet += {static_cast<char>(number >> 8), static_cast<char>(number & UINT8_MAX)};
}

HEADER headerOf(std::string_view packet) {
  HEADER header{};
  std::memcpy(&header, packet.data(), sizeof header);
  return header;
}

}  // namespace

std::optional<DnsQuery> parseDnsQuery(std::string_view packet) {
  if (packet.size() <= NS_HFIXEDSZ || packet.size() > NS_MAXMSG) {
    return std::nullopt;
  }
  const HEADER header = headerOf(packet);
  const auto* bytes = reinterpret_cast<const unsigned char*>(packet.data());
  std::array<char, NS_MAXDNAME> name{};
  const int length =
      ::dn_expand(bytes, bytes + packet.size(), bytes + NS_HFIXEDSZ, name.data(), name.size());
  const std::size_t end = NS_HFIXEDSZ + static_cast<std::size_t>(length) + NS_QFIXEDSZ;
  if (header.qr != 0 || header.opcode != ns_o_query || ntohs(header.qdcount) != 1 || length < 0 ||
      end > packet.size()) {
    return std::nullopt;
  }
  const int type = (bytes[end - NS_QFIXEDSZ] << 8) | bytes[end - NS_QFIXEDSZ + 1];
  return DnsQuery{plainHostName(name.data()),
                  type == ns_t_a ? AF_INET : (type == ns_t_aaaa ? AF_INET6 : AF_UNSPEC),
                  std::string(packet.substr(0, end))};
}

std::string dnsReply(const DnsQuery& query, DnsOutcome outcome,
                     const std::vector<chaperone::SocketAddress>& addresses) {
  const bool isInet = query.family == AF_INET;
  const std::uint16_t size = isInet ? NS_INADDRSZ : NS_IN6ADDRSZ;
  std::string packet = query.start;
  std::uint16_t count = 0;
  for (const chaperone::SocketAddress& address : addresses) {
    if (address.family() != query.family ||
        packet.size() + NS_INT16SZ + NS_RRFIXEDSZ + size > NS_PACKETSZ) {
      continue;
    }
    for (const int field : std::initializer_list<int>{
             kPointerToQuestion, isInet ? ns_t_a : ns_t_aaaa, ns_c_in, 0, kSecondsToLive, size}) {
      append(packet, static_cast<std::uint16_t>(field));
    }
    packet.append(address.bytes(),
                  isInet ? offsetof(sockaddr_in, sin_addr) : offsetof(sockaddr_in6, sin6_addr),
                  size);
    ++count;
  }
  const HEADER asked = headerOf(packet);
  HEADER header{};
  header.id = asked.id;
  header.qr = 1;
  header.rd = asked.rd;
  header.ra = 1;
  header.rcode = static_cast<unsigned>(outcome);
  header.qdcount = htons(1);
  header.ancount = htons(count);
  std::memcpy(packet.data(), &header, sizeof header);
  return packet;
}

}  // namespace confine
