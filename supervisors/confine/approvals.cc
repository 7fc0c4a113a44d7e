#include "approvals.h"

#include <sys/socket.h>

#include "net_policy.h"

namespace confine {

using namespace chaperone;

void Approvals::addOnce(int tid, Sys call, const std::vector<Denial>& denials) {
  Once& once = once_.try_emplace(tid, call).first->second;
  for (const Denial& denial : denials) {
    once.messages.insert(denial.message);
    if (denial.remedy && callInfo(call).has(Effect::NamesRun)) {
      programs_.insert(denial.remedy->value);
    }
  }
}

void Approvals::addForRun(const std::vector<Denial>& denials) {
  for (const Denial& denial : denials) {
    messages_.insert(denial.message);
  }
}

bool Approvals::covers(const Denial& denial, int tid, Sys call) const {
  if (!denial.remedy) {
    return false;
  }
  const std::string& value = denial.remedy->value;
  if (denial.remedy->word == Word::Net &&
      (peers_.contains(value) || peers_.contains(value.substr(0, value.rfind(':')) + ":*"))) {
    return true;
  }
  const auto once = once_.find(tid);
  return messages_.contains(denial.message) || (once != once_.end() && once->second.call == call &&
                                                once->second.messages.contains(denial.message));
}

bool Approvals::coversProgram(const Denial& denial) const {
  return denial.remedy && programs_.contains(denial.remedy->value);
}

// A stand-in is an IPv4 address, and so the command's socket is one for IPv4.
std::optional<SocketAddress> Approvals::realAddress(const std::string& name,
                                                    const SocketAddress& standIn) {
  std::string& host = hosts_[name];
  for (const SocketAddress& address :
       host.empty() ? lookUp(name).addresses : std::vector<SocketAddress>{}) {
    host = host.empty() && address.family() == AF_INET ? hostOf(address) : host;
  }
  if (host.empty()) {
    return std::nullopt;
  }
  return SocketAddress::parse((standIn.family() == AF_INET6 ? "[::ffff:" + host + "]" : host) +
                              ":" + std::to_string(standIn.port().value_or(0)));
}

}  // namespace confine
