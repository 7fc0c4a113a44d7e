// The thread makes a socket, we send the descriptor there, and the thread receives it. Another
// thread can upset that, but gains nothing that it was not about to get.

#include "handover.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string>

namespace confine {
namespace {

using namespace chaperone;

constexpr std::size_t kRoom = 4096;

template <class T>
std::string_view bytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

bool sendTo(sockaddr_un address, int fd) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  const cmsghdr header{
      .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(control.data(), &header, sizeof header);
  std::memcpy(&control[CMSG_LEN(0)], &fd, sizeof fd);
  const msghdr message{.msg_name = &address,
                       .msg_namelen = sizeof address,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
  const int sender = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool isSent = sender >= 0 && ::sendmsg(sender, &message, MSG_DONTWAIT) == 0;
  ::close(sender);
  return isSent;
}

// A msghdr is seven words, and a control message starts with one word and two ints.
template <class Word>
std::int64_t receiveAt(RtIfc& runtime, std::int64_t socket, Address room) {
  const Address control = room + (kRoom / 2);
  const std::array<Word, 7> header{0, 0, 0, 0, static_cast<Word>(toNumber(control)), kRoom / 2, 0};
  runtime.writeMemory(room, bytesOf(header));
  const std::int64_t result =
      runtime.makeCall(Sys::recvmsg, {socket, room, MSG_DONTWAIT | MSG_CMSG_CLOEXEC});
  std::array<int, 3> kindAndFd{};
  std::ignore = runtime.readMemory(control + sizeof(Word),
                                   {reinterpret_cast<char*>(kindAndFd.data()), sizeof kindAndFd});
  if (result < 0) {
    return result;
  }
  return kindAndFd[1] == SCM_RIGHTS ? kindAndFd[2] : -EMFILE;
}

std::int64_t receive(RtIfc& runtime, std::int64_t socket) {
  const std::int64_t mapped = runtime.makeCall(
      Sys::mmap, {0, kRoom, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0});
  if (mapped < 0) {
    return mapped;
  }
  const Address room{static_cast<std::uint64_t>(mapped)};
  const std::int64_t fd = runtime.call().abi() == "i386"
                              ? receiveAt<std::uint32_t>(runtime, socket, room)
                              : receiveAt<std::uint64_t>(runtime, socket, room);
  runtime.makeCall(Sys::munmap, {room, kRoom});
  return fd;
}

}  // namespace

std::int64_t handOver(RtIfc& runtime, int fd, bool closesOnExec) {
  constexpr std::size_t kRandomBytes = 16;
  sockaddr_un address{.sun_family = AF_UNIX};
  if (::getrandom(&address.sun_path[1], kRandomBytes, 0) < 0) {
    return -errno;
  }
  const std::int64_t socket =
      runtime.makeCall(Sys::socket, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0});
  if (socket < 0) {
    return socket;
  }
  std::int64_t received = runtime.makeCall(Sys::bind, {socket, bytesOf(address), sizeof address});
  if (received == 0) {
    received = sendTo(address, fd) ? receive(runtime, socket) : -EIO;
  }
  // The socket has the lowest number, and no other thread can take that in between.
  const std::int64_t result =
      received < 0 ? received
                   : runtime.makeCall(Sys::dup3, {received, socket, closesOnExec ? O_CLOEXEC : 0});
  if (received >= 0) {
    runtime.makeCall(Sys::close, {received});
  }
  if (result < 0) {
    runtime.makeCall(Sys::close, {socket});
  }
  return result;
}

}  // namespace confine
