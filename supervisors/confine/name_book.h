#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "denial.h"
#include "dns_messages.h"
#include "net_policy.h"

namespace confine {

// Decides the command's DNS queries, and remembers the addresses that allowed names have had. Any
// thread may use it.
class NameBook : public std::enable_shared_from_this<NameBook> {
 public:
  // With `showsPorts`, a name that is not allowed gets an address that leads nowhere, so that the
  // command goes on to show which port it wants.
  NameBook(const NetPolicy& policy, bool showsPorts);

  // For a server that a rule allows, and that the command could therefore ask itself.
  [[nodiscard]] bool mustSeeAnswersOf(const chaperone::SocketAddress& server) const;

  // Whether reply() would ask the monitor's resolver, and so may take seconds.
  [[nodiscard]] bool mayLookUp(const DnsQuery& query, bool isServerAllowed) const;
  std::string reply(const DnsQuery& query, bool isServerAllowed);

  [[nodiscard]] bool allows(const chaperone::SocketAddress& address) const;

  // For a program that knows an address without asking us, as from /etc/hosts.
  bool allowsAfterLookup(const chaperone::SocketAddress& address);

  // The name for which the command got this address; or "".
  std::string nameBehind(const chaperone::SocketAddress& address);
  [[nodiscard]] bool isStandIn(const chaperone::SocketAddress& address) const;

  // The lookups that were denied since the last call. `isLast` adds those whose port never showed.
  std::vector<Denial> takeDenials(bool isLast);

 private:
  struct Host {
    std::string name;
    std::set<Port> ports;
  };

  [[nodiscard]] bool hasRuleFor(const std::string& name, bool needsExact) const;
  [[nodiscard]] std::string withoutSearchDomain(const std::string& name) const;
  std::string refuse(const DnsQuery& query);
  void admit(const std::string& name, std::vector<chaperone::SocketAddress>& addresses,
             bool keepsAll);

  // These two need the lock.
  [[nodiscard]] bool hasAdmitted(const chaperone::SocketAddress& address) const;
  void deny(Denial denial);

  const std::vector<NameRule> rules_;
  const bool allowsAnyName_;
  const bool showsPorts_;
  std::vector<std::string> searchDomains_;
  std::set<std::string> servers_;  // the machine's own

  mutable std::mutex mutex_;
  std::map<std::string, Host> hosts_;  // by hostOf()
  std::deque<std::string> oldestFirst_;
  std::map<std::string, std::string> standIns_;  // by name
  std::set<std::string> withoutPort_;
  std::vector<Denial> denials_;
  std::map<std::string, std::chrono::steady_clock::time_point> nextLookups_;
  std::size_t lookupsAside_ = 0;
  std::chrono::steady_clock::time_point waitsUntil_;
  std::condition_variable hasLookedAside_;
};

}  // namespace confine
