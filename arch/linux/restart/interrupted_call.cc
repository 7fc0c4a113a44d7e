#include "arch/linux/restart/interrupted_call.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>

#include "arch/linux/abi/wait_rules.h"
#include "arch/linux/task/task.h"
#include "chaperone/arguments.h"
#include "runtime/call/argument_data.h"
#include "runtime/call/call_state.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr auto kForever = 24h * 365 * 100;

std::optional<Clock::duration> toDuration(std::int64_t seconds, std::chrono::nanoseconds rest) {
  if (seconds < 0 || seconds > std::chrono::seconds(kForever).count()) {
    return std::nullopt;
  }
  return std::chrono::seconds(seconds) + rest;
}

// Nothing where the option is not set, or we may not borrow the socket.
template <class T>
std::optional<T> socketOption(const Task& task, std::int64_t fd, int name) {
  const Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, task.pid(), 0)));
  const Descriptor socket(static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
  T value{};
  socklen_t size = sizeof value;
  if (::getsockopt(socket.get(), SOL_SOCKET, name, &value, &size) != 0) {
    return std::nullopt;
  }
  return value;
}

mode_t typeOf(const Task& task, std::int64_t fd) {
  struct stat status{};
  ::stat(fmt::format("/proc/{}/fd/{}", task.tid(), fd).c_str(), &status);
  return status.st_mode & S_IFMT;
}

// /dev/zero, /dev/urandom and their kin fill the whole buffer unless a signal is pending.
bool isEndlessDevice(const Task& task, std::int64_t fd) {
  struct stat status{};
  ::stat(fmt::format("/proc/{}/fd/{}", task.tid(), fd).c_str(), &status);
  const unsigned device = minor(status.st_rdev);
  return S_ISCHR(status.st_mode) && major(status.st_rdev) == 1 && device >= 5 && device <= 9;
}

std::optional<Clock::duration> timeoutOf(Task& task, const RawCall& call, const WaitRule& rule) {
  const std::int64_t value = call.args.at(rule.arg);
  if (rule.timeout == Timeout::Milliseconds && value >= 0) {
    return std::chrono::milliseconds(value);
  }
  if (rule.timeout == Timeout::Timespec && value != 0) {
    CallState state;
    state.begin(task.tracee(), call);
    const timespec time = Struct<timespec>(state, rule.arg).get();
    return toDuration(time.tv_sec, std::chrono::nanoseconds(time.tv_nsec));
  }
  if (rule.timeout == Timeout::SocketReceive || rule.timeout == Timeout::SocketSend) {
    const auto time = socketOption<timeval>(
        task, value, rule.timeout == Timeout::SocketSend ? SO_SNDTIMEO : SO_RCVTIMEO);
    if (time && (time->tv_sec != 0 || time->tv_usec != 0)) {
      return toDuration(time->tv_sec, std::chrono::microseconds(time->tv_usec));
    }
  }
  return std::nullopt;
}

// One call of `id` for each buffer of the call's vector.
Pieces piecesOfVector(Task& task, const RawCall& call, Sys id, std::int64_t flags) {
  CallState state;
  state.begin(task.tracee(), call);
  Pieces pieces;
  for (const Extent& extent : extentsOf(state, 1)) {
    const auto address = static_cast<std::int64_t>(toNumber(extent.address));
    pieces.push_back(
        {id, {call.args[0], address, static_cast<std::int64_t>(extent.size), flags}, 2, 1});
  }
  return pieces;
}

bool waitsForAll(const Task& task, const RawCall& call, std::int64_t flags) {
  return (flags & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
         socketOption<int>(task, call.args[0], SO_TYPE) == SOCK_STREAM;
}

Pieces piecesOf(Task& task, const RawCall& call) {
  const ArgValues& args = call.args;
  switch (call.id) {
    case Sys::read:
      return isEndlessDevice(task, args[0]) ? Pieces{{call.id, args, 2, 1}} : Pieces{};
    case Sys::write:
      return {{call.id, args, 2, 1}};
    case Sys::sendto:
      return {{call.id, {args[0], args[1], args[2], args[3] & ~MSG_FASTOPEN}, 2, 1}};
    case Sys::writev:
      return piecesOfVector(task, call, Sys::write, 0);
    case Sys::sendmsg:
      return piecesOfVector(task, call, Sys::sendto, args[2] & ~MSG_FASTOPEN);
    case Sys::sendfile:
      return typeOf(task, args[0]) == S_IFSOCK ? Pieces{{call.id, args, 3, std::nullopt}}
                                               : Pieces{};
    case Sys::recvfrom:
      return waitsForAll(task, call, args[3]) ? Pieces{{call.id, args, 2, 1}} : Pieces{};
    case Sys::recvmsg:
      return waitsForAll(task, call, args[2]) ? piecesOfVector(task, call, Sys::recvfrom, args[2])
                                              : Pieces{};
    case Sys::getrandom:
      return {{call.id, args, 1, 0}};
    default:
      return {};
  }
}

}  // namespace

std::optional<UnfinishedWait> findUnfinishedWait(Task& task, const RawCall& call) {
  const WaitRule* rule = findWaitRule(call.id);
  if (rule == nullptr) {
    return std::nullopt;
  }
  return UnfinishedWait{timeoutOf(task, call, *rule), rule->resultAtTimeout};
}

Pieces findRemainingPieces(Task& task, const RawCall& call, std::int64_t done) {
  Pieces pieces = piecesOf(task, call);
  dropBytes(pieces, done);
  // A file stops short for reasons of its own, and going on could raise SIGXFSZ.
  if (!pieces.empty() && call.id != Sys::getrandom && typeOf(task, call.args[0]) == S_IFREG) {
    return {};
  }
  return pieces;
}

void dropBytes(Pieces& pieces, std::int64_t count) {
  while (!pieces.empty() && pieces.front().size() <= count) {
    count -= pieces.front().size();
    pieces.pop_front();
  }
  if (!pieces.empty()) {
    Piece& piece = pieces.front();
    piece.args.at(piece.countArg) -= count;
    if (piece.addressArg) {
      piece.args.at(*piece.addressArg) += count;
    }
  }
}

}  // namespace chaperone
