// fcntl(2) and ioctl(2). A request that is not listed is refused, since its argument might be a
// pointer.

#include <asm/ioctls.h>
#include <fcntl.h>

#include "ghost-emu/kernel/guest_call.h"
#include "ghost-emu/kernel/terminal_settings.h"

namespace chaperone::ghost {
namespace {

// The guest's lock types are the host's plus one.
Result lock(GuestCall& call, int fd, int command, std::string_view layout) {
  const std::uint64_t address = call.nextWord();
  struct flock range{};
  call.import(layout, address, &range);
  --range.l_type;
  call.sleep = Sleep::Restarts;
  const Result result = call.host(SYS_fcntl, fd, command, &range);
  if (result == 0 && (command == F_GETLK || command == F_OFD_GETLK)) {
    ++range.l_type;
    call.deliver(layout, &range, address);
  }
  return result;
}

Result controlFile(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const int command = call.nextInt();
  const auto translated = [&](int (*translate)(int)) -> Result {
    const Result result = call.host(SYS_fcntl, fd, command);
    return result < 0 ? result : translate(static_cast<int>(result));
  };
  // clang-format off
  switch (command) {
    case F_DUPFD: case F_DUPFD_CLOEXEC: case F_GETFD: case F_SETFD: case F_NOTIFY:
    case F_SETPIPE_SZ: case F_GETPIPE_SZ: case F_ADD_SEALS: case F_GET_SEALS:
      return call.host(SYS_fcntl, fd, command, call.nextWord());
    case F_GETFL: return translated(guestOpenFlags);
    case F_SETFL: return call.host(SYS_fcntl, fd, command, hostOpenFlags(call.nextWord()));
    case F_GETSIG: return translated(guestSignal);
    case F_SETSIG: return call.host(SYS_fcntl, fd, command, hostSignal(call.nextInt()));
    case 5: return call.host(SYS_fcntl, fd, F_GETOWN);
    case 6: return call.host(SYS_fcntl, fd, F_SETOWN, call.nextInt());
    case 7: case 8: case 9: return lock(call, fd, F_GETLK + command - 7, "hhllw");
    case 12: case 13: case 14: return lock(call, fd, F_GETLK + command - 12, "hhqqw");
    case F_OFD_GETLK: case F_OFD_SETLK: case F_OFD_SETLKW: return lock(call, fd, command, "hhqqw");
    case F_SETOWN_EX: case F_GETOWN_EX:
      call.rewind();
      return performPlainCall(call, SYS_fcntl, command == F_SETOWN_EX ? "f i <ww" : "f i >ww");
    case F_SETLEASE: return call.host(SYS_fcntl, fd, command, call.nextLong() - 1);
    case F_GETLEASE: return translated([](int type) { return type + 1; });
    default: return ::fcntl(fd, F_GETFD) < 0 ? -EBADF : -EINVAL;
  }
  // clang-format on
}

struct Request {
  std::uint32_t guest;
  std::uint32_t host;
  const char* signature;
};

constexpr Request kRequests[] = {
    {0x20005405, TCSBRK, "f u i"},         {0x20005406, TCXONC, "f u i"},
    {0x20005407, TCFLSH, "f u i"},         {0x00005425, TCSBRKP, "f u i"},
    {0x2000740d, TIOCEXCL, "f u"},         {0x2000740e, TIOCNXCL, "f u"},
    {0x80087467, TIOCSWINSZ, "f u <hhhh"}, {0x40087468, TIOCGWINSZ, "f u >hhhh"},
    {0x80047470, TIOCPKT, "f u <w"},       {0x20007471, TIOCNOTTY, "f u"},
    {0x40047473, TIOCOUTQ, "f u >w"},      {0x80047482, TIOCSPGRP, "f u <w"},
    {0x40047483, TIOCGPGRP, "f u >w"},     {0x20007484, TIOCSCTTY, "f u i"},
    {0x40047485, TIOCGSID, "f u >w"},      {0x40047486, TIOCGPTN, "f u >w"},
    {0x80047487, TIOCSPTLCK, "f u <w"},    {0x20007489, TIOCGPTPEER, "f u o"},
    {0x20006601, FIOCLEX, "f u"},          {0x20006602, FIONCLEX, "f u"},
    {0x8004667d, FIOASYNC, "f u <w"},      {0x8004667e, FIONBIO, "f u <w"},
    {0x4004667f, FIONREAD, "f u >w"},      {0x40086680, FIOQSIZE, "f u >q"},
    {0x40047400, TIOCGETD, "f u >w"},      {0x40045432, TIOCGDEV, "f u >w"},
    {0x40045438, TIOCGPKT, "f u >w"},      {0x40045439, TIOCGPTLCK, "f u >w"},
    {0x40045440, TIOCGEXCL, "f u >w"},     {0x4004746a, TIOCMGET, "f u >w"},
    {0x8004746b, TIOCMBIC, "f u <w"},      {0x8004746c, TIOCMBIS, "f u <w"},
    {0x8004746d, TIOCMSET, "f u <w"},      {0x2000747a, TIOCCBRK, "f u"},
    {0x2000747b, TIOCSBRK, "f u"},         {0x80047488, TIOCSIG, "f u g"},
};

Result controlDevice(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const auto request = static_cast<std::uint32_t>(call.nextWord());
  if (const std::optional<Result> result =
          transferTerminalSettings(call, fd, request, call.nextWord())) {
    return *result;
  }
  for (const Request& known : kRequests) {
    if (known.guest == request) {
      call.rewind();
      call.arguments[1] = known.host;
      return performPlainCall(call, SYS_ioctl, known.signature);
    }
  }
  return ::fcntl(fd, F_GETFD) < 0 ? -EBADF : -ENOTTY;
}

constexpr CallRow kControlCalls[] = {
    {92, controlFile},
    {155, controlFile, Sleep::Never, Abis::Only32},
    {54, controlDevice, Sleep::Restarts},
};

}  // namespace

std::span<const CallRow> controlCalls() { return kControlCalls; }

}  // namespace chaperone::ghost
