// The calls that make sockets and name addresses. No fence knows addresses, so all are judged here.

#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "judge.h"
#include "paths.h"
#include "proc_facts.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr std::uint64_t kTypeMask = 0xf;

struct SocketOption {
  int level;
  int name;
};

// These send packets elsewhere than to the checked address, or invite others' packets.
constexpr auto kRoutingOptions = std::to_array<SocketOption>({
    {IPPROTO_IP, IP_OPTIONS},
    {IPPROTO_IP, IP_ADD_MEMBERSHIP},
    {IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP},
    {IPPROTO_IP, MCAST_JOIN_GROUP},
    {IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP},
    {IPPROTO_IPV6, IPV6_RTHDR},
    {IPPROTO_IPV6, IPV6_2292PKTOPTIONS},
    {IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP},
    {IPPROTO_IPV6, MCAST_JOIN_GROUP},
    {IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP},
});

// The same routes, for one message.
constexpr auto kRoutingControls = std::to_array<ControlKind>({
    {IPPROTO_IP, IP_RETOPTS},
    {IPPROTO_IPV6, IPV6_RTHDR},
    {IPPROTO_IPV6, IPV6_2292RTHDR},
});

// The C library tries these services, and does without.
bool isOptionalService(std::string_view path) {
  return path.ends_with("/run/nscd/socket") || isWithin(path, "/run/systemd") || path == "/dev/log";
}

// A socket reaches nothing until it is given an address. Multipath TCP and SCTP would add their
// own.
void judgeSocket(CallContext& context) {
  const std::int64_t family = context.integer(0);
  const std::uint64_t type = static_cast<std::uint64_t>(context.integer(1)) & kTypeMask;
  const std::int64_t protocol = context.integer(2);
  const bool isInternet = family == AF_INET || family == AF_INET6;
  // Even a send that fails gives a UDP socket a port, on which it then receives. A TCP socket does
  // as well for a program that only asks about the interfaces, and can reach nothing either.
  if (isInternet && type == SOCK_DGRAM && context.sandbox.net.isEmpty() &&
      !context.sandbox.namesAddresses) {
    if (protocol != 0 && protocol != IPPROTO_UDP) {
      context.forbid("may not use the network", EACCES);
    } else if (context.hasLastWord()) {
      context.call.arg<Integer>(1).set((context.integer(1) & ~std::int64_t{kTypeMask}) |
                                       SOCK_STREAM);
      context.call.arg<Integer>(2).set(0);
    }
    return;
  }
  if (isInternet && ((type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP)) ||
                     (type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP)))) {
    return;
  }
  // With no capability, this only asks which interfaces, addresses and routes the machine has.
  if (family != AF_NETLINK || protocol != NETLINK_ROUTE) {
    context.forbid("may use only TCP, UDP and Unix sockets",
                   isInternet ? EPROTONOSUPPORT : EAFNOSUPPORT,
                   family == AF_NETLINK || protocol == IPPROTO_MPTCP);
  }
}

void forbidAbstract(CallContext& context, const SocketAddress& address) {
  // Only after this error does an X client go on to the socket's file.
  context.forbid("may not use the abstract socket " + address.text(),
                 context.call.id() == Sys::connect ? ECONNREFUSED : EACCES,
                 address.text().starts_with("@/tmp/.X11-unix/"));
}

// A grant for a directory does not open the sockets that other programs keep there.
void judgeUnixPeer(CallContext& context, const SockAddr& address) {
  const SockAddr peer = context.lockedToFile(address);
  const std::string& path = peer.path();
  const Sandbox& sandbox = context.sandbox;
  const FileFacts& facts = peer.facts();
  if (!facts.exists) {
    context.verdict.answer = -ENOENT;
  } else if (peer.passesOutsider() || sandbox.files.denied().find(path) != nullptr) {
    context.forbid("may not reach the socket " + path, EACCES);
  } else if (!S_ISSOCK(facts.mode)) {
    context.verdict.answer = -ECONNREFUSED;
  } else if (!sandbox.sockets.has(facts) && !sandbox.files.isGranted(path)) {
    context.verdict.denials.push_back({.message = "may not reach the socket " + path,
                                       .remedy = Rule{Word::Write, path},
                                       .isHarmless = isOptionalService(path)});
  }
}

// "TCP" or "UDP" for such a socket in the call's first argument.
std::string protocolOf(CallContext& context) {
  constexpr std::size_t kLength = 3;
  const Integer fd = context.locked(context.call.arg<Integer>(0));
  const std::string link = procOf(context.runtime.tid()) + "/fd/" + toText(fd.get());
  std::array<char, sizeof "TCPv6"> protocol{};
  ::getxattr(link.c_str(), "system.sockprotoname", protocol.data(), protocol.size());
  return {protocol.data(), kLength};
}

// A connected UDP socket would also reach whoever has that port later.
bool staysInTree(CallContext& context, const SocketAddress& address) {
  const bool isLocal =
      isLoopback(address) || address.isInNetwork("0.0.0.0") || address.isInNetwork("::");
  const int port = address.port().value_or(0);
  if (!isLocal || context.call.id() != Sys::connect) {
    return isLocal && context.sandbox.net.mayListenOn(address) && protocolOf(context) == "UDP" &&
           isOwnUdpPort(port, context.runtime.treeProcesses());
  }
  if (context.sandbox.sockets.isOnlyListener(port)) {
    return protocolOf(context) == "TCP";
  }
  // A test waits for its own server by trying again after just this error.
  if (port != 0 && port != kDnsPort && context.isEnforced &&
      context.sandbox.net.mayListenOn(address) && !hasListener(port) &&
      protocolOf(context) == "TCP") {
    context.verdict.answer = -ECONNREFUSED;
    return true;
  }
  return false;
}

bool goesToNameServer(CallContext& context, SockAddr peer, bool isAllowed) {
  Sandbox& sandbox = context.sandbox;
  if (!context.isEnforced || !sandbox.names || peer.get().port() != kDnsPort ||
      (isAllowed && !sandbox.names->book().mustSeeAnswersOf(peer.get())) ||
      protocolOf(context) == "TCP") {
    return false;
  }
  const std::optional<SocketAddress> standIn = sandbox.names->standInFor(peer.get(), isAllowed);
  if (standIn && context.hasLastWord()) {
    peer.set(*standIn);
  }
  return standIn.has_value();
}

void judgeInternetPeer(CallContext& context, SockAddr peer, int port) {
  const SocketAddress address = peer.get();
  NameBook* names = context.sandbox.names ? &context.sandbox.names->book() : nullptr;
  if (names == nullptr || !names->isStandIn(address)) {
    const bool isAllowed =
        context.sandbox.net.mayReach(address) || (names != nullptr && names->allows(address));
    if (goesToNameServer(context, peer, isAllowed) || isAllowed ||
        (names != nullptr && port != 0 && names->allowsAfterLookup(address)) ||
        staysInTree(context, address)) {
      return;
    }
  }
  const std::string name = names != nullptr ? names->nameBehind(address) : "";
  const std::string target = (name.empty() ? hostOf(address) : name) + ":" + std::to_string(port);
  // getaddrinfo(3) sorts its answers by connecting to them, often with no port.
  Denial denial{.message = (port == kDnsPort ? "may not look up names at " : "may not reach ") +
                           (name.empty() ? address.text() : target),
                .remedy = Rule{Word::Net, target},
                .isHarmless = port == 0};
  if (!context.isApproved(denial)) {
    context.verdict.denials.push_back(std::move(denial));
  } else if (names != nullptr && names->isStandIn(address)) {
    const std::optional<SocketAddress> real = context.sandbox.approvals.realAddress(name, address);
    if (!real) {
      context.verdict.answer = -EHOSTUNREACH;
    } else if (context.hasLastWord()) {
      peer.set(*real);
    }
  }
}

void judgePeer(CallContext& context, const SockAddr& peer) {
  const SocketAddress address = peer.get();
  if (address.unixPath()) {
    judgeUnixPeer(context, peer);
  } else if (address.family() == AF_UNIX) {
    forbidAbstract(context, address);
  } else if (address.family() == AF_UNSPEC && context.call.id() == Sys::connect) {
    return;  // connect(2): it dissolves the association
  } else if (const auto port = address.port()) {
    judgeInternetPeer(context, peer, *port);
  } else if (!address.bytes().empty() && address.family() != AF_NETLINK &&
             address.family() != AF_UNSPEC) {
    // An old kernel takes a sockaddr_in that is cut short, in some calls.
    context.verdict.answer = -EINVAL;
  }
}

template <std::size_t kIndex>
void judgePeerAt(CallContext& context) {
  judgePeer(context, context.locked(context.call.arg<SockAddr>(kIndex)));
}

void forbidRoutingOption(CallContext& context) {
  context.forbid("may not choose routes or join multicast groups");
}

void judgeMessage(CallContext& context) {
  auto message = context.call.arg<Message>(1);
  if (context.isEnforced) {
    message.lockControl();
  }
  const std::vector<ControlKind> kinds = message.controlKinds();
  if (std::ranges::find_first_of(kinds, kRoutingControls) != kinds.end()) {
    return context.forbid("may not choose routes");
  }
  judgePeer(context, context.locked(message.peer()));
}

void denyPort(CallContext& context, const SocketAddress& address, bool isAnyPort) {
  const std::string port = isAnyPort ? "*" : std::to_string(address.port().value_or(0));
  context.verdict.denials.push_back(
      {.message = "may not listen on " + address.text(),
       .remedy = Rule{Word::Listen, isLoopback(address) ? port : hostOf(address) + ":" + port}});
}

void judgeBind(CallContext& context) {
  const SockAddr own = context.locked(context.call.arg<SockAddr>(1));
  const SocketAddress address = own.get();
  const NetPolicy& net = context.sandbox.net;
  if (address.unixPath()) {
    if (own.passesOutsider()) {
      context.forbidBecause("the name leads through a process outside the sandbox", EACCES);
    }
    judgeNewSocketFile(context, own.path());
  } else if (address.family() == AF_UNIX) {
    forbidAbstract(context, address);
  } else if (const auto port = address.port(); port && !net.mayListenOn(address)) {
    // A client may ask for any free port, which a send would give it anyway.
    if (*port != 0 || net.isEmpty()) {
      denyPort(context, address, *port == 0);
    }
  }
}

// listen(2) binds a socket that is not bound yet, to every address.
void judgeListen(CallContext& context) {
  const Integer fd = context.locked(context.call.arg<Integer>(0));
  const SocketAddress address = context.runtime.localAddress(static_cast<int>(fd.get()));
  if (address.bytes().empty()) {
    context.verdict.answer = fd.path().empty() ? -EBADF : -ENOTSOCK;
  } else if (address.family() != AF_UNIX && !context.sandbox.net.mayListenOn(address)) {
    const bool wasChosen = context.sandbox.chosenPorts.contains(address.port().value_or(0));
    denyPort(context, address, !wasChosen);
  }
}

}  // namespace

void addNetCalls(Subscription& entries, Subscription& exits) {
  for (const Sys id : {Sys::socket, Sys::socketpair}) {
    entries.add(id, {{0, Compare::NotEqual, AF_UNIX}});
  }
  for (const Sys id : {Sys::connect, Sys::bind, Sys::listen, Sys::sendmsg, Sys::sendmmsg}) {
    entries.add(id);
  }
  entries.add(Sys::sendto, {{4, Compare::NotEqual, 0}});
  for (const auto [level, name] : kRoutingOptions) {
    entries.add(Sys::setsockopt, {{1, Compare::Equal, level}, {2, Compare::Equal, name}});
  }
  exits.add(Sys::bind);
  exits.add(Sys::listen);
}

Judge netJudgeFor(const CallInfo& call) {
  constexpr Effect kReaching = Effect::NamesConnect | Effect::OthersNetwork;
  switch (call.id) {
    case Sys::socket:
    case Sys::socketpair:
      return {Effect::OthersNetwork, judgeSocket};
    case Sys::connect:
      return {kReaching, judgePeerAt<1>};
    case Sys::sendto:
      return {kReaching, judgePeerAt<4>};
    case Sys::sendmsg:
    case Sys::sendmmsg:
      return {kReaching, judgeMessage};
    case Sys::bind:
      return {Effect::NamesBind | Effect::OthersNetwork, judgeBind};
    case Sys::listen:
      return {Effect::OthersNetwork, judgeListen};
    case Sys::setsockopt:
      return {Effect::OthersNetwork, forbidRoutingOption};
    default:
      return {};
  }
}

void addNameServerCalls(Subscription& exits) {
  exits.add(Sys::recvfrom, {{4, Compare::NotEqual, 0}});
  exits.add(Sys::recvmsg);
}

void hideNameServer(const CallContext& context) try {
  const Call& call = context.call;
  if (call.error() != 0 || !context.sandbox.names ||
      (call.id() != Sys::recvfrom && call.id() != Sys::recvmsg)) {
    return;
  }
  SockAddr sender =
      call.id() == Sys::recvfrom ? call.arg<SockAddr>(4) : call.arg<Message>(1).peer();
  if (const auto server = context.sandbox.names->serverBehind(sender.get())) {
    sender.set(*server);
  }
} catch (const ArgumentError&) {
  return;  // no verdict depends on this
}

void judgeNetResult(CallContext& context) {
  if (context.call.error() != 0) {
    return;
  }
  if (context.call.id() == Sys::bind) {
    const auto own = context.call.arg<SockAddr>(1);
    if (own.get().unixPath()) {
      context.sandbox.sockets.add(own.path());
    } else if (const int port = own.get().port().value_or(0); port != 0) {
      context.sandbox.chosenPorts.insert(port);
    }
  } else if (context.call.id() == Sys::listen) {
    const auto fd = static_cast<int>(context.integer(0));
    const SocketAddress address = context.runtime.localAddress(fd);
    try {
      if (const std::optional<int> port = address.port()) {
        context.sandbox.sockets.addListener(*port, context.runtime.descriptor(fd).facts.inode);
      }
    } catch (const ArgumentError&) {
      context.runtime.log("a process that is not dumpable needs a net rule to reach its own port");
    }
    // Another thread can take a port that connect(2) gave the socket away again.
    if (context.isEnforced && address.port() && !context.sandbox.net.mayListenOn(address)) {
      context.runtime.kill(SIGKILL, "the socket changed its address during listen", {});
    }
  }
}

}  // namespace confine
