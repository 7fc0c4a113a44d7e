#include "dns_answers.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>

#include <array>

#include "../confine/net_policy.h"

namespace confine {

void readDnsAnswers(std::string_view packet, HostNames& names) {
  ns_msg message{};
  ns_rr record{};
  if (::ns_initparse(reinterpret_cast<const unsigned char*>(packet.data()),
                     static_cast<int>(packet.size()), &message) != 0 ||
      ::ns_parserr(&message, ns_s_qd, 0, &record) != 0 || !isHostName(record.name)) {
    return;
  }
  const std::string asked = record.name;
  for (int i = 0; ::ns_parserr(&message, ns_s_an, i, &record) == 0; ++i) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (record.type == ns_t_a && record.rdlength == sizeof(in_addr)) {
      names[::inet_ntop(AF_INET, record.rdata, text.data(), text.size())] = asked;
    } else if (record.type == ns_t_aaaa && record.rdlength == sizeof(in6_addr)) {
      ::inet_ntop(AF_INET6, record.rdata, text.data(), text.size());
      names["[" + std::string(text.data()) + "]"] = asked;
    }
  }
}

}  // namespace confine
