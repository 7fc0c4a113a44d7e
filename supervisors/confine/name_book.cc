#include "name_book.h"

#include <netdb.h>

#include <algorithm>
#include <cctype>
#include <span>
#include <utility>

#include "chaperone/errors.h"
#include "paths.h"
#include "side_thread.h"

namespace confine {
namespace {

using chaperone::SocketAddress;

// A hostile program, or its name server, must not fill the monitor's memory.
constexpr std::size_t kMostHosts = 65'536;
constexpr std::size_t kMostDenials = 1000;
constexpr std::size_t kMostStandIns = 250;
constexpr std::size_t kMaxFileSize = std::size_t{16} << 20;

constexpr std::chrono::seconds kPauseBetweenLookups{5};
constexpr std::chrono::milliseconds kPatience{300};  // the whole tree waits, and its limits too
constexpr std::size_t kMostLookupsAside = 64;
constexpr const char* kStandInNetwork = "240.0.0.";  // reserved by RFC 1112
constexpr const char* kUsualPort = ":443";

// The words of each line of a file such as hosts(5).
std::vector<std::vector<std::string>> wordsIn(const std::string& file) {
  std::vector<std::vector<std::string>> lines;
  for (std::string line : splitAt(readStart(file, kMaxFileSize), '\n')) {
    std::ranges::replace_if(line, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
    std::vector<std::string> words = splitAt(line.substr(0, line.find('#')), ' ');
    std::erase(words, "");
    if (!words.empty()) {
      lines.push_back(std::move(words));
    }
  }
  return lines;
}

std::optional<SocketAddress> addressOf(const std::string& host) try {
  const bool isInet6 = host.find(':') != std::string::npos;
  return SocketAddress::parse((isInet6 ? "[" + host.substr(0, host.find('%')) + "]" : host) + ":0");
} catch (const chaperone::Error&) {
  return std::nullopt;  // no resolver takes such a line
}

}  // namespace

NameBook::NameBook(const NetPolicy& policy, bool showsPorts)
    : rules_(policy.names()), allowsAnyName_(policy.allowsAnyHost()), showsPorts_(showsPorts) {
  for (const std::vector<std::string>& words : wordsIn("/etc/resolv.conf")) {
    for (const std::string& value : std::span(words).subspan(1)) {
      if (words[0] == "search" || words[0] == "domain") {
        searchDomains_.push_back("." + plainHostName(value));
      } else if (const auto server = words[0] == "nameserver" ? addressOf(value) : std::nullopt) {
        servers_.insert(hostOf(*server));
      }
    }
  }
  std::ranges::sort(searchDomains_, std::greater{}, &std::string::size);
  if (std::ranges::none_of(rules_, &NameRule::isWildcard)) {
    return;
  }
  // The command finds these names without a query.
  for (const std::vector<std::string>& words : wordsIn("/etc/hosts")) {
    for (const std::string& alias : std::span(words).subspan(1)) {
      const std::string name = plainHostName(alias);
      if (const auto address = hasRuleFor(name, false) ? addressOf(words[0]) : std::nullopt) {
        std::vector one{*address};
        admit(name, one, true);
      }
    }
  }
}

bool NameBook::mustSeeAnswersOf(const SocketAddress& server) const {
  return std::ranges::any_of(rules_, &NameRule::isWildcard) && servers_.contains(hostOf(server));
}

bool NameBook::hasRuleFor(const std::string& name, bool needsExact) const {
  return std::ranges::any_of(rules_, [&](const NameRule& rule) {
    return rule.matches(name) && !(needsExact && rule.isWildcard());
  });
}

bool NameBook::mayLookUp(const DnsQuery& query, bool isServerAllowed) const {
  return isHostName(query.name) &&
         (allowsAnyName_ || isServerAllowed || hasRuleFor(query.name, false));
}

std::string NameBook::reply(const DnsQuery& query, bool isServerAllowed) {
  if (!mayLookUp(query, isServerAllowed)) {
    return refuse(query);
  }
  if (query.family == AF_UNSPEC) {
    return dnsReply(query, DnsOutcome::Found, {});
  }
  // With no last dot, what the command has put into the name would go to each search domain too.
  Lookup found = lookUp(query.name + (hasRuleFor(query.name, true) ? "" : "."));
  admit(query.name, found.addresses, allowsAnyName_ || isServerAllowed);
  const bool isUnknown = found.error == EAI_NONAME || found.error == EAI_NODATA;
  return dnsReply(query,
                  found.error == 0 ? DnsOutcome::Found
                                   : (isUnknown ? DnsOutcome::NoSuchName : DnsOutcome::Failed),
                  found.addresses);
}

// A resolver tries each name with its search domains as well. "" for such a try that is unlikely to
// be what the program means.
std::string NameBook::withoutSearchDomain(const std::string& name) const {
  const auto domain = std::ranges::find_if(
      searchDomains_, [&](const std::string& each) { return name.ends_with(each); });
  if (domain == searchDomains_.end()) {
    return name;
  }
  std::string start = name.substr(0, name.size() - domain->size());
  if (start.ends_with(*domain)) {
    return start;
  }
  return start.find('.') == std::string::npos && !hasRuleFor(start, false) ? name : "";
}

std::string NameBook::refuse(const DnsQuery& query) {
  const std::string name = withoutSearchDomain(query.name);
  const std::scoped_lock lock(mutex_);
  if (!isHostName(name) || query.family == AF_UNSPEC || hasRuleFor(name, false)) {
    deny({.message = "may not look up " + query.name, .isHarmless = true});
  } else if (showsPorts_ && (standIns_.contains(name) || standIns_.size() < kMostStandIns)) {
    const auto [standIn, isNew] =
        standIns_.try_emplace(name, kStandInNetwork + std::to_string(standIns_.size() + 1));
    if (isNew) {
      hosts_[standIn->second].name = name;
      withoutPort_.insert(name);
    }
    return dnsReply(query, DnsOutcome::Found, {SocketAddress::parse(standIn->second + ":0")});
  } else {
    deny({.message = "may not look up " + name, .remedy = Rule{Word::Net, name + kUsualPort}});
  }
  return dnsReply(query, DnsOutcome::NoSuchName, {});
}

// Leaves those addresses that the command may have.
void NameBook::admit(const std::string& name, std::vector<SocketAddress>& addresses,
                     bool keepsAll) {
  const std::scoped_lock lock(mutex_);
  const bool hadAny = !addresses.empty();
  std::string anyPort;
  std::erase_if(addresses, [&](const SocketAddress& address) {
    const auto [host, isNew] = hosts_.try_emplace(hostOf(address));
    if (isNew) {
      oldestFirst_.push_back(host->first);
    }
    host->second.name = name;
    bool isAllowed = keepsAll;
    for (const NameRule& rule : rules_) {
      if (rule.matches(name) && (!rule.isWildcard() || isPublic(address))) {
        host->second.ports.insert(rule.port);
        isAllowed = true;
      } else if (rule.matches(name)) {
        anyPort = rule.port ? std::to_string(*rule.port) : "*";
      }
    }
    return !isAllowed;
  });
  if (hadAny && addresses.empty()) {
    deny({.message = "may not reach " + name + " through a wildcard, since its address is private",
          .remedy = Rule{Word::Net, name + ":" + anyPort}});
  }
  for (; oldestFirst_.size() > kMostHosts; oldestFirst_.pop_front()) {
    hosts_.erase(oldestFirst_.front());
  }
}

void NameBook::deny(Denial denial) {
  // A resolver asks for each family.
  if (denials_.size() < kMostDenials &&
      (denials_.empty() || denials_.back().message != denial.message)) {
    denials_.push_back(std::move(denial));
  }
}

bool NameBook::allows(const SocketAddress& address) const {
  const std::scoped_lock lock(mutex_);
  return hasAdmitted(address);
}

bool NameBook::hasAdmitted(const SocketAddress& address) const {
  const auto host = hosts_.find(hostOf(address));
  return host != hosts_.end() &&
         (host->second.ports.contains(address.port()) || host->second.ports.contains(Port{}));
}

bool NameBook::allowsAfterLookup(const SocketAddress& address) {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  for (const NameRule& rule : rules_) {
    auto& next = nextLookups_[rule.name];
    if (rule.isWildcard() || (rule.port && rule.port != address.port()) || start < next) {
      continue;
    }
    const auto lookAside = [book = shared_from_this(), name = rule.name] {
      Lookup found = lookUp(name);
      book->admit(name, found.addresses, false);
      const std::scoped_lock own(book->mutex_);
      book->nextLookups_[name] = std::chrono::steady_clock::now() + kPauseBetweenLookups;
      --book->lookupsAside_;
      book->hasLookedAside_.notify_all();
    };
    if (lookupsAside_ < kMostLookupsAside && startThread(lookAside)) {
      next = std::chrono::steady_clock::time_point::max();
      ++lookupsAside_;
      waitsUntil_ = start + kPatience;
    }
  }
  hasLookedAside_.wait_until(lock, waitsUntil_,
                             [&] { return lookupsAside_ == 0 || hasAdmitted(address); });
  return hasAdmitted(address);
}

std::string NameBook::nameBehind(const SocketAddress& address) {
  const std::scoped_lock lock(mutex_);
  const auto host = hosts_.find(hostOf(address));
  if (host != hosts_.end() && address.port() != 0) {
    withoutPort_.erase(host->second.name);
  }
  return host != hosts_.end() ? host->second.name : "";
}

bool NameBook::isStandIn(const SocketAddress& address) const {
  const std::scoped_lock lock(mutex_);
  return !standIns_.empty() && hostOf(address).starts_with(kStandInNetwork);
}

std::vector<Denial> NameBook::takeDenials(bool isLast) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& name :
       isLast ? std::exchange(withoutPort_, {}) : std::set<std::string>{}) {
    deny({.message = "may not look up " + name, .remedy = Rule{Word::Net, name + kUsualPort}});
  }
  return std::exchange(denials_, {});
}

}  // namespace confine
