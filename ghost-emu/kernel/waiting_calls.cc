// Waiting for descriptors, and the clocks.

#include <poll.h>
#include <sys/epoll.h>
#include <sys/time.h>

#include <vector>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {
namespace {

constexpr std::uint64_t kMaxDescriptors = 1 << 20;
constexpr int kSamePollEvents = 0xff;
constexpr std::array<NumberPair, 3> kOtherPollEvents{
    {{0x100, POLLWRBAND}, {0x200, POLLMSG}, {0x800, POLLRDHUP}}};

Result pollFor(GuestCall& call, timespec* timeout, const SignalSet* mask) {
  const std::uint64_t address = call.arguments[0];
  const std::uint64_t count = static_cast<std::uint32_t>(call.arguments[1]);
  if (count > kMaxDescriptors) {
    return -EINVAL;
  }
  Packed guest = call.read(address, count * sizeof(pollfd));
  std::vector<pollfd> host(count);
  for (pollfd& entry : host) {
    entry.fd = static_cast<int>(guest.take(4));
    const std::uint64_t events = guest.take(2);
    guest.take(2);
    entry.events =
        static_cast<short>((events & kSamePollEvents) | hostFlags(kOtherPollEvents, events));
  }
  const Result result = call.host(SYS_ppoll, host.data(), count, timeout, mask, sizeof *mask);
  if (result >= 0) {
    for (std::size_t i = 0; i < count; ++i) {
      guest.at((i * sizeof(pollfd)) + offsetof(pollfd, revents));
      guest.put(
          2, (host[i].revents & kSamePollEvents) | guestFlags(kOtherPollEvents, host[i].revents));
    }
    call.write(address, guest.bytes());
  }
  return result;
}

Result poll(GuestCall& call) {
  const auto milliseconds = static_cast<int>(call.arguments[2]);
  timespec timeout{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
  return pollFor(call, milliseconds < 0 ? nullptr : &timeout, nullptr);
}

Result pollWithMask(GuestCall& call) {
  timespec storage{};
  timespec* timeout = call.importTime(call.arguments[2], storage);
  const Result result =
      pollFor(call, timeout, call.sleepWithMask(call.arguments[3], call.arguments[4]));
  if (timeout != nullptr) {
    call.deliver("tn", timeout, call.arguments[2]);
  }
  return result;
}

Result selectFor(GuestCall& call, timespec* timeout, const SignalSet* mask) {
  const int count = call.nextInt();
  if (count < 0 || static_cast<std::uint64_t>(count) > kMaxDescriptors) {
    return -EINVAL;
  }
  const std::size_t wordBits = call.wordSize() * 8;
  const std::size_t size = (count + wordBits - 1) / wordBits * call.wordSize();
  std::array<std::string, 3> sets;
  std::array<char*, 3> pointers{};
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (call.arguments[i + 1] != 0) {
      sets[i] = call.importBits(call.arguments[i + 1], size) + std::string(sizeof(long), '\0');
      pointers[i] = sets[i].data();
    }
  }
  const std::array<std::uintptr_t, 2> maskAndSize{reinterpret_cast<std::uintptr_t>(mask),
                                                  sizeof *mask};
  const Result result = call.host(SYS_pselect6, count, pointers[0], pointers[1], pointers[2],
                                  timeout, maskAndSize.data());
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (result >= 0 && pointers[i] != nullptr) {
      call.deliverBits(sets[i].substr(0, size), call.arguments[i + 1]);
    }
  }
  return result;
}

Result selectWithMask(GuestCall& call) {
  std::array<std::uint64_t, 2> maskAndSize{};
  if (call.arguments[5] != 0) {
    call.import("LL", call.arguments[5], maskAndSize.data());
  }
  timespec storage{};
  timespec* timeout = call.importTime(call.arguments[4], storage);
  const Result result =
      selectFor(call, timeout, call.sleepWithMask(maskAndSize[0], maskAndSize[1]));
  if (timeout != nullptr) {
    call.deliver("tn", timeout, call.arguments[4]);
  }
  return result;
}

Result select(GuestCall& call) {
  if (call.arguments[4] == 0) {
    return selectFor(call, nullptr, nullptr);
  }
  timeval interval{};
  call.import("lu", call.arguments[4], &interval);
  // Unlike the newer calls, this one carries whole seconds over.
  timespec timeout{static_cast<time_t>(static_cast<std::uint64_t>(interval.tv_sec) +
                                       (interval.tv_usec / 1'000'000)),
                   interval.tv_usec % 1'000'000 * 1000};
  const Result result = selectFor(call, &timeout, nullptr);
  interval = {timeout.tv_sec, timeout.tv_nsec / 1000};
  call.deliver("lu", &interval, call.arguments[4]);
  return result;
}

Result makeEpoll(GuestCall& call) {
  return call.nextInt() <= 0 ? -EINVAL : call.host(SYS_epoll_create1, 0);
}

Result controlEpoll(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const int operation = call.nextInt();
  const int watched = call.nextDescriptor();
  epoll_event event{};
  if (operation != EPOLL_CTL_DEL) {
    Packed given = call.read(call.nextWord(), 16);
    event.events = static_cast<std::uint32_t>(given.take(4));
    event.data.u64 = given.take(8);
  }
  return call.host(SYS_epoll_ctl, fd, operation, watched, &event);
}

template <bool hasMask, bool hasTimespec = false>
Result waitEpoll(GuestCall& call) {
  constexpr int kMaxBatch = 1024;
  const int fd = call.nextDescriptor();
  const std::uint64_t into = call.nextWord();
  std::vector<epoll_event> events(std::min(std::max(call.nextInt(), 0), kMaxBatch));
  const SignalSet* mask =
      hasMask ? call.sleepWithMask(call.arguments[4], call.arguments[5]) : nullptr;
  call.timeSize = 8;  // on both ABIs
  timespec storage{};
  const Result result =
      hasTimespec ? call.host(SYS_epoll_pwait2, fd, events.data(), events.size(),
                              call.importTime(call.nextWord(), storage), mask, sizeof *mask)
                  : call.host(SYS_epoll_pwait, fd, events.data(), events.size(), call.nextInt(),
                              mask, sizeof *mask);
  Packed out = call.packed();
  for (Result i = 0; i < result; ++i) {
    out.put(4, events[i].events).put(8, events[i].data.u64);
  }
  call.write(into, out.bytes());
  return result;
}

// Through the C library, which needs no system call for these.
Result readClock(GuestCall& call) {
  timespec now{};
  if (::clock_gettime(call.nextInt(), &now) != 0) {
    return -errno;
  }
  call.deliver("tn", &now, call.nextWord());
  return 0;
}

Result timeOfDay(GuestCall& call) {
  timeval now{};
  struct timezone zone{};
  ::gettimeofday(&now, &zone);
  if (const std::uint64_t into = call.nextWord(); into != 0) {
    call.deliver("lu", &now, into);
  }
  if (const std::uint64_t into = call.nextWord(); into != 0) {
    call.deliver("ww", &zone, into);
  }
  return 0;
}

Result seconds(GuestCall& call) {
  const std::time_t now = std::time(nullptr);
  if (const std::uint64_t into = call.nextWord(); into != 0) {
    call.deliver("l", &now, into);
  }
  return now;
}

Result alarm(GuestCall& call) {
  const itimerval wanted{{}, {static_cast<unsigned>(call.nextInt()), 0}};
  itimerval old{};
  call.host(SYS_setitimer, ITIMER_REAL, &wanted, &old);
  const timeval& left = old.it_value;
  return left.tv_sec + (left.tv_usec >= 500'000 || (left.tv_sec == 0 && left.tv_usec > 0) ? 1 : 0);
}

constexpr CallRow kWaitingCalls[] = {
    {153, poll, Sleep::Fails},
    {298, pollWithMask, Sleep::Fails},
    {93, select, Sleep::Fails},
    {230, select, Sleep::Fails},
    {297, selectWithMask, Sleep::Fails},
    {193, makeEpoll},
    {194, controlEpoll},
    {195, waitEpoll<false>, Sleep::Fails},
    {309, waitEpoll<true>, Sleep::Fails},
    {441, waitEpoll<true, true>, Sleep::Fails},
    {257, readClock},
    {116, timeOfDay},
    {231, seconds, Sleep::Never, Abis::Only32},
    {27, alarm},
};

}  // namespace

std::span<const CallRow> waitingCalls() { return kWaitingCalls; }

}  // namespace chaperone::ghost
