#include "arch/linux/abi/wait_rules.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "arch/linux/abi/abi_table.h"

namespace chaperone {
namespace {

constexpr std::array<WaitRule, 21> kWaits{{
    {Sys::epoll_wait, Timeout::Milliseconds, 3, 0},
    {Sys::epoll_pwait, Timeout::Milliseconds, 3, 0},
    {Sys::epoll_pwait2, Timeout::Timespec, 3, 0},
    {Sys::io_getevents, Timeout::Timespec, 4, 0},
    {Sys::rt_sigtimedwait, Timeout::Timespec, 2, -EAGAIN},
    {Sys::semtimedop, Timeout::Timespec, 3, -EAGAIN},
    {Sys::semop, Timeout::None, 0, 0},
    {Sys::accept, Timeout::SocketReceive, 0, -EAGAIN},
    {Sys::accept4, Timeout::SocketReceive, 0, -EAGAIN},
    {Sys::read, Timeout::SocketReceive, 0, -EAGAIN},
    {Sys::readv, Timeout::SocketReceive, 0, -EAGAIN},
    {Sys::recvfrom, Timeout::SocketReceive, 0, -EAGAIN},
    {Sys::recvmsg, Timeout::SocketReceive, 0, -EAGAIN},
    {Sys::recvmmsg, Timeout::SocketReceive, 0, -EAGAIN},
    {Sys::connect, Timeout::SocketSend, 0, -EINPROGRESS},
    {Sys::write, Timeout::SocketSend, 0, -EAGAIN},
    {Sys::writev, Timeout::SocketSend, 0, -EAGAIN},
    {Sys::sendto, Timeout::SocketSend, 0, -EAGAIN},
    {Sys::sendmsg, Timeout::SocketSend, 0, -EAGAIN},
    {Sys::sendmmsg, Timeout::SocketSend, 0, -EAGAIN},
    {Sys::sendfile, Timeout::SocketSend, 0, -EAGAIN},
}};

}  // namespace

const WaitRule* findWaitRule(Sys call) {
  const auto* rule = std::ranges::find(kWaits, call, &WaitRule::call);
  return rule == kWaits.end() ? nullptr : rule;
}

bool mayBeUnfinishedWait(int number) {
  return std::ranges::any_of(abiTables(), [&](const AbiTable& abi) {
    const auto rows = std::ranges::equal_range(abi.calls, number, {}, &AbiCall::number);
    return std::ranges::any_of(rows, [](const AbiCall& row) { return findWaitRule(row.id); });
  });
}

}  // namespace chaperone
