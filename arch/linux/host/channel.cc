#include "arch/linux/host/channel.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "chaperone/errors.h"

namespace chaperone {
namespace {

constexpr char kSuccess = '+';
constexpr char kFailure = '!';
constexpr std::size_t kMaxText = std::size_t{60} << 10;  // a filter has at most 32 KiB

Error cannotConnect() {
  return Error{fmt::format("cannot make a socket to the monitor: {}", std::strerror(errno))};
}

Descriptor aboveStandardStreams(Descriptor socket) {
  if (socket.get() <= STDERR_FILENO) {
    socket = Descriptor(::fcntl(socket.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  }
  if (!socket) {
    throw cannotConnect();
  }
  return socket;
}

void post(const Descriptor& socket, char mark, std::string_view text) {
  const std::string letter = mark + std::string(text.substr(0, kMaxText));
  ::send(socket.get(), letter.data(), letter.size(), MSG_NOSIGNAL);
}

// A message of one byte, with room for one descriptor; see cmsg(3).
struct Parcel {
  char mark = kSuccess;
  iovec data{&mark, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

std::pair<Channel, Channel> Channel::open() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw cannotConnect();
  }
  Descriptor first(ends[0]);
  Descriptor second(ends[1]);
  return {Channel(aboveStandardStreams(std::move(first))),
          Channel(aboveStandardStreams(std::move(second)))};
}

void Channel::send(std::string_view text) const { post(socket_, kSuccess, text); }

void Channel::sendFailure(std::string_view cause) const { post(socket_, kFailure, cause); }

void Channel::sendDescriptor(const Descriptor& file) const {
  Parcel parcel;
  const cmsghdr rights{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  const int fd = file.get();
  std::memcpy(parcel.control.data(), &rights, sizeof rights);
  std::memcpy(&parcel.control[CMSG_LEN(0)], &fd, sizeof fd);
  if (::sendmsg(socket_.get(), &parcel.header, MSG_NOSIGNAL) < 0) {
    throw Error(fmt::format("cannot pass a descriptor: {}", std::strerror(errno)));
  }
}

Descriptor Channel::receiveDescriptor() const {
  Descriptor file = receiveAnyDescriptor();
  if (!file) {
    throw Error("the monitor could not pass a descriptor");
  }
  return file;
}

Descriptor Channel::receiveAnyDescriptor() const {
  Parcel parcel;
  ssize_t size = 0;
  do {
    size = ::recvmsg(socket_.get(), &parcel.header, MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size <= 0) {
    return {};
  }
  if (parcel.header.msg_controllen < CMSG_LEN(sizeof(int))) {
    throw Error("a descriptor was lost between the monitor and the command; see ulimit -n");
  }
  int fd = -1;
  std::memcpy(&fd, &parcel.control[CMSG_LEN(0)], sizeof fd);
  return Descriptor(fd);
}

std::string Channel::receive() const {
  // Not on the stack, which is as small as the user's `ulimit -s`.
  const auto storage = std::make_unique_for_overwrite<std::array<char, kMaxText + 1>>();
  auto& letter = *storage;
  ssize_t size = 0;
  // A side that closes with a letter unread resets the line, which is reported once, and first.
  do {
    size = ::recv(socket_.get(), letter.data(), letter.size(), 0);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size <= 0) {
    throw Error("the monitor ended without a word");
  }
  std::string text(&letter[1], static_cast<std::size_t>(size - 1));
  if (letter[0] == kFailure) {
    throw Error(text);
  }
  return text;
}

}  // namespace chaperone
