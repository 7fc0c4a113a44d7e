#include "arch/linux/task/descriptor_fetch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string>

#include "arch/linux/task/injector.h"
#include "arch/linux/task/region_setup.h"
#include "runtime/backend/program_memory.h"
#include "runtime/call/message_header.h"

namespace chaperone {
namespace {

// The places of a message's parts in its slot.
constexpr std::size_t kControlAt = 64;
constexpr std::size_t kDotAt = 96;
constexpr std::size_t kNameAt = 104;

[[noreturn]] void cannotFetch(std::int64_t error) {
  throw ArgumentError(EPERM, ArgumentError::Blame::Monitor,
                      fmt::format("cannot get a descriptor from the process: {}",
                                  std::strerror(static_cast<int>(error))));
}

std::int64_t pointerTo(const Slot& slot, std::size_t offset) {
  return static_cast<std::int64_t>(toNumber(slot.address + offset));
}

class Mailbox {
 public:
  // With no name, bind(2) picks an abstract one.
  Mailbox() : socket_(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
    auto* name = reinterpret_cast<sockaddr*>(&address_);
    if (!socket_ || ::bind(socket_.get(), name, sizeof(sa_family_t)) != 0 ||
        ::getsockname(socket_.get(), name, &size_) != 0) {
      cannotFetch(errno);
    }
  }

  void writeMessage(const Slot& slot, unsigned wordSize, std::int64_t fd) const {
    const std::size_t controlSize = wordSize + (3 * sizeof(int));
    storeInteger(slot.bytes, kControlAt, wordSize, controlSize);
    const std::array<int, 3> rest{SOL_SOCKET, SCM_RIGHTS, static_cast<int>(fd)};
    std::memcpy(&slot.bytes[kControlAt + wordSize], rest.data(), sizeof rest);
    std::memcpy(&slot.bytes[kNameAt], &address_, size_);
    const MessageHeader header{.name = {slot.address + kNameAt, size_},
                               .control = {slot.address + kControlAt, controlSize}};
    header.encode(wordSize).copy(slot.bytes.data(), kControlAt);
  }

  // Anyone can write to us, so the thread's letter counts only if it is the only one.
  [[nodiscard]] Descriptor takeOnlyLetter() const {
    alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};
    msghdr message{.msg_control = control.data(), .msg_controllen = control.size()};
    int fd = -1;
    if (::recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC) == 0 && message.msg_controllen > 0) {
      std::memcpy(&fd, &control[CMSG_LEN(0)], sizeof fd);
    }
    Descriptor file(fd);
    if (!file || ::recv(socket_.get(), nullptr, 0, 0) >= 0) {
      cannotFetch(file ? EBUSY : EMFILE);
    }
    return file;
  }

 private:
  Descriptor socket_;
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t size_ = sizeof address_;
};

}  // namespace

Descriptor fetchDescriptor(Task& task, int fd) {
  requireInjectable(task, Sys::sendmsg);
  const Mailbox mailbox;
  const LockRegion::Lease lease = regionOf(task).lease(kNameAt + sizeof(sockaddr_un));
  const Slot slot = lease.slot();
  const unsigned wordSize = task.currentCall().original.abi->wordSize;
  Injector injector(task);
  // So that no call is refused once there is something to close.
  for (const Sys id : {Sys::sendmsg, Sys::close}) {
    if (const std::optional<InjectionFailure> objection = injector.objectionTo(id, {})) {
      throw injectionError(id, *objection);
    }
  }
  const std::int64_t socket =
      injector.call(Sys::socket, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0}).resultOrThrow();
  if (socket < 0) {
    cannotFetch(-socket);
  }
  slot.bytes[kDotAt] = '.';
  const std::int64_t wanted =
      fd != AT_FDCWD
          ? fd
          : injector.call(Sys::openat, {AT_FDCWD, pointerTo(slot, kDotAt), O_PATH | O_CLOEXEC})
                .result()
                .value_or(-EPERM);
  std::int64_t result = fd == AT_FDCWD ? wanted : -EBADF;
  if (wanted >= 0 && wanted != socket) {
    mailbox.writeMessage(slot, wordSize, wanted);
    result = injector.call(Sys::sendmsg, {socket, pointerTo(slot, 0), MSG_DONTWAIT})
                 .result()
                 .value_or(-EPERM);
  }
  if (fd == AT_FDCWD && wanted >= 0) {
    injector.call(Sys::close, {wanted});
  }
  injector.call(Sys::close, {socket});
  if (result < 0 && result != -EBADF) {
    cannotFetch(-result);
  }
  return result < 0 ? Descriptor() : mailbox.takeOnlyLetter();
}

}  // namespace chaperone
