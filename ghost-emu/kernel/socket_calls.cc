#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {
namespace {

constexpr int kGuestSocketLevel = 0xffff;
constexpr int kTypeMask = 0xf;
constexpr std::size_t kMaxOptionSize = 1 << 16;

void reverse(std::string& bytes, std::size_t offset, std::size_t size) {
  if (offset + size <= bytes.size()) {
    std::reverse(&bytes[offset], &bytes[offset] + size);
  }
}

void reverseInts(std::string& bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(int)) {
    reverse(bytes, at, sizeof(int));
  }
}

// In either direction. Ports and addresses are in network order on both sides.
std::string swapAddress(std::string address) {
  if (address.size() >= 2 && address[0] + address[1] == AF_INET6) {
    reverse(address, offsetof(sockaddr_in6, sin6_scope_id), sizeof(int));
  }
  reverse(address, 0, sizeof(sa_family_t));
  return address;
}

std::string importAddress(const GuestCall& call, std::uint64_t address, std::uint32_t size) {
  if (size > sizeof(sockaddr_storage)) {
    throw CallError{EINVAL};
  }
  return swapAddress(call.read(address, size).bytes());
}

// Room for an address that the host's kernel gives.
struct ReceivedAddress {
  std::string bytes = std::string(sizeof(sockaddr_storage), '\0');
  socklen_t size = sizeof(sockaddr_storage);

  void deliver(const GuestCall& call, std::uint64_t into, std::uint64_t sizeAddress) const {
    if (into == 0) {
      return;
    }
    int room = 0;
    call.import("w", sizeAddress, &room);
    if (room < 0) {
      throw CallError{EINVAL};
    }
    call.write(into, swapAddress(bytes.substr(0, size)).substr(0, room));
    call.deliver("w", &size, sizeAddress);
  }
};

template <long number>
Result makeSocket(GuestCall& call) {
  const auto family = static_cast<int>(call.arguments[0]);
  // Other families carry numbers in the kernel's byte order.
  if (family != AF_UNIX && family != AF_INET && family != AF_INET6) {
    return -EAFNOSUPPORT;
  }
  std::uint64_t& type = call.arguments[1];
  type = (type & kTypeMask) | checkedOpenFlags(type & ~kTypeMask);
  return performPlainCall(call, number, number == SYS_socket ? "i i i" : "i i i >ww");
}

template <long number>
Result giveAddress(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const std::string address = importAddress(call, call.arguments[1], call.arguments[2]);
  return call.host(number, fd, address.data(), address.size());
}

template <long number, bool hasFlags = false>
Result getAddress(GuestCall& call) {
  ReceivedAddress address;
  const Result result =
      call.host(number, call.nextDescriptor(), address.bytes.data(), &address.size,
                hasFlags ? checkedOpenFlags(call.arguments[3]) : 0);
  if (result >= 0) {
    address.deliver(call, call.arguments[1], call.arguments[2]);
  }
  return result;
}

template <long number>
Result withNumber(GuestCall& call) {
  return performPlainCall(call, number, "f i");
}

Result sendTo(GuestCall& call) {
  const GuestCall::Arguments& given = call.arguments;
  const std::string address = given[4] != 0 ? importAddress(call, given[4], given[5]) : "";
  return call.host(SYS_sendto, call.nextDescriptor(), call.buffer(given[1], given[2]), given[2],
                   given[3], given[4] != 0 ? address.data() : nullptr, address.size());
}

Result receiveFrom(GuestCall& call) {
  const GuestCall::Arguments& given = call.arguments;
  ReceivedAddress address;
  const Result result =
      call.host(SYS_recvfrom, call.nextDescriptor(), call.buffer(given[1], given[2]), given[2],
                given[3], address.bytes.data(), &address.size);
  if (result >= 0) {
    address.deliver(call, given[4], given[5]);
  }
  return result;
}

// The guest's msghdr, with every member in its place in the host's.
struct Message {
  static constexpr std::string_view kLayout = "LwLLLLw";

  std::uint64_t name;
  std::uint32_t nameSize;
  std::uint64_t vector;
  std::uint64_t vectorSize;
  std::uint64_t control;
  std::uint64_t controlSize;
  int flags;
};

// Descriptors and credentials are arrays of ints; so are the other messages of one int's size.
std::string swapControlData(const cmsghdr& host, std::string data) {
  if (host.cmsg_level == SOL_SOCKET || data.size() == sizeof(int)) {
    reverseInts(data);
  } else if (host.cmsg_level == IPPROTO_IP && host.cmsg_type == IP_PKTINFO) {
    reverse(data, offsetof(in_pktinfo, ipi_ifindex), sizeof(int));
  } else if (host.cmsg_level == IPPROTO_IPV6 && host.cmsg_type == IPV6_PKTINFO) {
    reverse(data, offsetof(in6_pktinfo, ipi6_ifindex), sizeof(int));
  }
  return data;
}

std::string importControl(const GuestCall& call, const Message& message) {
  if (message.controlSize > kMaxOptionSize) {
    throw CallError{ENOBUFS};
  }
  const std::size_t headerSize = call.wordSize() + 8;
  Packed guest = call.read(message.control, message.controlSize);
  std::string host;
  for (std::size_t at = 0; at + headerSize <= message.controlSize;) {
    const std::uint64_t size = guest.at(at).takeWord();
    if (size < headerSize || size > message.controlSize - at) {
      throw CallError{EINVAL};
    }
    cmsghdr header{CMSG_LEN(size - headerSize), static_cast<int>(guest.take(4)),
                   static_cast<int>(guest.take(4))};
    header.cmsg_level = header.cmsg_level == kGuestSocketLevel ? SOL_SOCKET : header.cmsg_level;
    while (header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_RIGHTS &&
           guest.position() < at + size) {
      std::ignore = call.descriptor(static_cast<int>(guest.take(4)));
    }
    host.append(reinterpret_cast<const char*>(&header), sizeof header);
    host += swapControlData(header, guest.bytes().substr(at + headerSize, size - headerSize));
    host.resize(CMSG_ALIGN(host.size()));
    at += (size + call.wordSize() - 1) & ~(call.wordSize() - 1);
  }
  return host;
}

void deliverControl(const GuestCall& call, const std::string& host, Message& message) {
  Packed guest = call.packed();
  cmsghdr header{};
  for (std::size_t at = 0; at + sizeof header <= host.size(); at += CMSG_ALIGN(header.cmsg_len)) {
    std::memcpy(&header, &host[at], sizeof header);
    const std::string data = host.substr(at + sizeof header, header.cmsg_len - sizeof header);
    if (header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_RIGHTS) {
      call.process->hasRecordFiles = true;
    }
    guest.putWord(call.wordSize() + 8 + data.size());
    guest.put(4, header.cmsg_level == SOL_SOCKET ? kGuestSocketLevel : header.cmsg_level);
    guest.put(4, header.cmsg_type).putBytes(swapControlData(header, data));
  }
  message.flags |= guest.bytes().size() > message.controlSize ? MSG_CTRUNC : 0;
  message.controlSize = std::min<std::uint64_t>(message.controlSize, guest.bytes().size());
  call.write(message.control, guest.bytes().substr(0, message.controlSize));
}

Result sendOne(GuestCall& call, int fd, std::uint64_t address, int flags) {
  Message message{};
  call.import(Message::kLayout, address, &message);
  std::string name = message.name != 0 ? importAddress(call, message.name, message.nameSize) : "";
  std::string vector = importVector(call, message.vector, message.vectorSize);
  std::string control = importControl(call, message);
  const msghdr host{name.empty() ? nullptr : name.data(),       static_cast<socklen_t>(name.size()),
                    reinterpret_cast<iovec*>(vector.data()),    message.vectorSize,
                    control.empty() ? nullptr : control.data(), control.size()};
  return call.host(SYS_sendmsg, fd, &host, flags);
}

Result receiveOne(GuestCall& call, int fd, std::uint64_t address, int flags) {
  Message message{};
  call.import(Message::kLayout, address, &message);
  ReceivedAddress name;
  std::string vector = importVector(call, message.vector, message.vectorSize);
  // The host's header is longer than a 32-bit program's.
  const std::size_t room = std::min<std::uint64_t>(message.controlSize, kMaxOptionSize);
  std::string control(room + (room == 0 || call.is64() ? 0 : 4), '\0');
  msghdr host{name.bytes.data(),  name.size,      reinterpret_cast<iovec*>(vector.data()),
              message.vectorSize, control.data(), control.size()};
  const Result result = call.host(SYS_recvmsg, fd, &host, flags);
  if (result < 0) {
    return result;
  }
  name.size = host.msg_namelen;
  name.deliver(call, message.name, address + call.wordSize());
  message.nameSize = message.name != 0 ? name.size : message.nameSize;
  message.flags = host.msg_flags;
  deliverControl(call, control.substr(0, host.msg_controllen), message);
  call.deliver(Message::kLayout, &message, address);
  return result;
}

using MessageTransfer = Result (*)(GuestCall&, int, std::uint64_t, int);

template <MessageTransfer transfer>
Result transferMessage(GuestCall& call) {
  return transfer(call, call.nextDescriptor(), call.arguments[1],
                  static_cast<int>(call.arguments[2]));
}

// recvmmsg(2) looks at its timeout only after each message, and tells what is left of it.
class ReceiveTimeout {
 public:
  ReceiveTimeout(const GuestCall& call, std::uint64_t address) : call_(&call), address_(address) {
    call.importTime(address, given_);
    if (given_.tv_sec < 0 || given_.tv_nsec < 0 || given_.tv_nsec >= kSecond) {
      throw CallError{EINVAL};
    }
  }

  [[nodiscard]] bool hasExpired() const {
    if (address_ == 0) {
      return false;
    }
    const std::int64_t passed = std::chrono::nanoseconds(Clock::now() - start_).count();
    timespec left{given_.tv_sec - (passed / kSecond), given_.tv_nsec - (passed % kSecond)};
    left = left.tv_nsec < 0 ? timespec{left.tv_sec - 1, left.tv_nsec + kSecond} : left;
    const timespec none{};
    call_->deliver("tn", left.tv_sec < 0 ? &none : &left, address_);
    return left.tv_sec < 0;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::int64_t kSecond = 1'000'000'000;

  const GuestCall* call_;
  std::uint64_t address_;
  timespec given_{};
  Clock::time_point start_ = Clock::now();
};

template <MessageTransfer transfer>
Result transferMessages(GuestCall& call) {
  constexpr int kMaxMessages = 1024;
  const int fd = call.nextDescriptor();
  std::uint64_t address = call.nextWord();
  const auto count = static_cast<int>(std::min<unsigned>(call.nextInt(), kMaxMessages));
  int flags = call.nextInt();
  const ReceiveTimeout timeout(call, transfer == receiveOne ? call.nextWord() : 0);
  for (int done = 0; done < count; ++done, address += 8 * call.wordSize()) {
    const Result result = transfer(call, fd, address, flags & ~MSG_WAITFORONE);
    if (result < 0) {
      return done > 0 ? done : result;
    }
    call.deliver("w", &result, address + (7 * call.wordSize()));
    flags |= (flags & MSG_WAITFORONE) != 0 ? MSG_DONTWAIT : 0;
    if (timeout.hasExpired()) {
      return done + 1;
    }
  }
  return count;
}

// What an option's value is made of. Empty is an int, or bytes that need no conversion.
struct Option {
  int guest;
  int host;
  std::string_view layout;
};

constexpr Option kSocketOptions[] = {
    {0x1, SO_DEBUG},           {0x2, SO_PASSCRED},          {0x4, SO_REUSEADDR},
    {0x8, SO_KEEPALIVE},       {0xb, SO_NO_CHECK},          {0xc, SO_PRIORITY},
    {0x10, SO_DONTROUTE},      {0x20, SO_BROADCAST},        {0x22, SO_MARK},
    {0x26, SO_PEEK_OFF},       {0x40, SO_PEERCRED, "www"},  {0x80, SO_LINGER, "ww"},
    {0x100, SO_OOBINLINE},     {0x200, SO_REUSEPORT},       {0x800, SO_RCVLOWAT},
    {0x1000, SO_SNDLOWAT},     {0x2000, SO_RCVTIMEO, "lu"}, {0x4000, SO_SNDTIMEO, "lu"},
    {0x44, SO_RCVTIMEO, "qq"}, {0x45, SO_SNDTIMEO, "qq"},   {0x8000, SO_ACCEPTCONN},
    {0x1001, SO_SNDBUF},       {0x1002, SO_RCVBUF},         {0x1007, SO_ERROR},
    {0x1008, SO_TYPE},         {0x1028, SO_PROTOCOL},       {0x1029, SO_DOMAIN},
};

// Of the protocols' options, only those of at most an int pass, and membership of a group. Some of
// the longer ones hold pointers.
template <long number>
Result socketOption(GuestCall& call) {
  const int fd = call.nextDescriptor();
  int level = call.nextInt();
  Option option{.host = call.nextInt()};
  const std::uint64_t address = call.nextWord();
  auto size = static_cast<socklen_t>(call.arguments[4]);
  if (number == SYS_getsockopt) {
    call.import("w", call.arguments[4], &size);
  }
  if (level == kGuestSocketLevel) {
    const Option* found = std::ranges::find(kSocketOptions, option.host, &Option::guest);
    if (found == std::end(kSocketOptions)) {
      return -ENOPROTOOPT;
    }
    option = *found;
    level = SOL_SOCKET;
  } else if (number == SYS_setsockopt && level == IPPROTO_IP && size == sizeof(ip_mreq) &&
             (option.host == IP_ADD_MEMBERSHIP || option.host == IP_DROP_MEMBERSHIP)) {
    return call.host(number, fd, level, option.host, call.buffer(address, size), size);
  } else if ((size != sizeof(int) && size != 1) || (level != IPPROTO_IP && level != IPPROTO_IPV6 &&
                                                    level != IPPROTO_TCP && level != IPPROTO_UDP)) {
    return -ENOPROTOOPT;
  } else if (size == 1 || (level == IPPROTO_IP && option.host == IP_MULTICAST_IF)) {
    return call.host(number, fd, level, option.host, call.buffer(address, size),
                     number == SYS_setsockopt ? size : reinterpret_cast<std::uintptr_t>(&size));
  }
  const std::string_view layout = option.layout.empty() ? "w" : option.layout;
  const bool isTime = layout.front() != 'w';
  socklen_t hostSize = isTime ? sizeof(timeval) : layout.size() * sizeof(int);
  const socklen_t guestSize = layout == "lu" ? 2 * call.wordSize() : hostSize;
  // A value that is read may be cut short.
  if (static_cast<int>(size) < 0 || (number == SYS_setsockopt && size < guestSize)) {
    return -EINVAL;
  }
  std::array<std::int64_t, 2> value{};
  if (number == SYS_setsockopt) {
    call.import(layout, address, value.data());
    return call.host(number, fd, level, option.host, value.data(), hostSize);
  }
  const Result result = call.host(number, fd, level, option.host, value.data(), &hostSize);
  if (result == 0) {
    value[0] = level == SOL_SOCKET && option.host == SO_ERROR
                   ? guestErrno(static_cast<int>(value[0]))
                   : value[0];
    size = std::min(size, guestSize);
    call.write(address, call.pack(layout, value.data()).bytes().substr(0, size));
    call.deliver("w", &size, call.arguments[4]);
  }
  return result;
}

struct Multiplexed {
  std::size_t argumentCount;
  Result (*handler)(GuestCall&);
};

// socketcall(2)'s, from number 1.
constexpr Multiplexed kMultiplexed[] = {
    {3, makeSocket<SYS_socket>},
    {3, giveAddress<SYS_bind>},
    {3, giveAddress<SYS_connect>},
    {2, withNumber<SYS_listen>},
    {3, getAddress<SYS_accept4>},
    {3, getAddress<SYS_getsockname>},
    {3, getAddress<SYS_getpeername>},
    {4, makeSocket<SYS_socketpair>},
    {4, sendTo},
    {4, receiveFrom},
    {6, sendTo},
    {6, receiveFrom},
    {2, withNumber<SYS_shutdown>},
    {5, socketOption<SYS_setsockopt>},
    {5, socketOption<SYS_getsockopt>},
    {3, transferMessage<sendOne>},
    {3, transferMessage<receiveOne>},
    {4, getAddress<SYS_accept4, true>},
    {5, transferMessages<receiveOne>},
    {4, transferMessages<sendOne>},
};

Result multiplex(GuestCall& call) {
  const std::uint64_t index = call.nextWord() - 1;
  if (index >= std::size(kMultiplexed)) {
    return -EINVAL;
  }
  const std::uint64_t address = call.nextWord();
  call.arguments = {};
  call.import(std::string(kMultiplexed[index].argumentCount, 'L'), address, call.arguments.data());
  call.rewind();
  return kMultiplexed[index].handler(call);
}

constexpr CallRow kSocketCalls[] = {
    {206, multiplex, Sleep::Restarts},
    {97, makeSocket<SYS_socket>},
    {135, makeSocket<SYS_socketpair>},
    {353, giveAddress<SYS_bind>},
    {98, giveAddress<SYS_connect>, Sleep::Restarts},
    {354, withNumber<SYS_listen>},
    {134, withNumber<SYS_shutdown>},
    {99, getAddress<SYS_accept4>, Sleep::Restarts},
    {323, getAddress<SYS_accept4, true>, Sleep::Restarts},
    {150, getAddress<SYS_getsockname>},
    {141, getAddress<SYS_getpeername>},
    {133, sendTo, Sleep::Restarts},
    {125, receiveFrom, Sleep::Restarts},
    {114, transferMessage<sendOne>, Sleep::Restarts},
    {113, transferMessage<receiveOne>, Sleep::Restarts},
    {336, transferMessages<sendOne>, Sleep::Restarts},
    {328, transferMessages<receiveOne>, Sleep::Restarts},
    {355, socketOption<SYS_setsockopt>},
    {118, socketOption<SYS_getsockopt>},
};

}  // namespace

std::span<const CallRow> socketCalls() { return kSocketCalls; }

}  // namespace chaperone::ghost
