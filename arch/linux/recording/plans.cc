#include "arch/linux/recording/plans.h"

#include <fcntl.h>
#include <linux/fs.h>

#include <algorithm>
#include <optional>

#include "arch/linux/abi/spelled_call.h"

namespace chaperone {
namespace {

using stub::Capture;
using stub::Take;

// Their rows in the table say all that they read and write. None changes the process's threads,
// signals, root or filters; one that could reach the stub's pages is stopped by the filter.
constexpr std::array kPlainCalls{
    Sys::read,
    Sys::write,
    Sys::pread64,
    Sys::pwrite64,
    Sys::lseek,
    Sys::open,
    Sys::openat,
    Sys::creat,
    Sys::close,
    Sys::dup,
    Sys::dup2,
    Sys::dup3,
    Sys::stat,
    Sys::lstat,
    Sys::fstat,
    Sys::newfstatat,
    Sys::statx,
    Sys::statfs,
    Sys::fstatfs,
    Sys::access,
    Sys::faccessat,
    Sys::faccessat2,
    Sys::readlink,
    Sys::readlinkat,
    Sys::getdents64,
    Sys::getcwd,
    Sys::chdir,
    Sys::fchdir,
    Sys::mkdir,
    Sys::mkdirat,
    Sys::rmdir,
    Sys::unlink,
    Sys::unlinkat,
    Sys::rename,
    Sys::renameat,
    Sys::renameat2,
    Sys::link,
    Sys::linkat,
    Sys::symlink,
    Sys::symlinkat,
    Sys::chmod,
    Sys::fchmod,
    Sys::fchmodat,
    Sys::chown,
    Sys::lchown,
    Sys::fchown,
    Sys::fchownat,
    Sys::utimensat,
    Sys::umask,
    Sys::ftruncate,
    Sys::fadvise64,
    Sys::getxattr,
    Sys::copy_file_range,
    Sys::lgetxattr,
    Sys::fgetxattr,
    Sys::listxattr,
    Sys::llistxattr,
    Sys::flistxattr,
    Sys::getpid,
    Sys::getppid,
    Sys::gettid,
    Sys::getuid,
    Sys::geteuid,
    Sys::getgid,
    Sys::getegid,
    Sys::brk,
    Sys::mmap,
    Sys::munmap,
    Sys::mprotect,
};

// What the third argument and the result are depends on the second.
struct Request {
  Sys call;
  std::uint32_t request;
  bool takesDescriptor = false;
  bool givesDescriptor = false;
};

constexpr std::array kRequests{
    Request{Sys::fcntl, F_GETFD},
    Request{Sys::fcntl, F_SETFD},
    Request{Sys::fcntl, F_GETFL},
    Request{Sys::fcntl, F_SETFL},
    Request{.call = Sys::fcntl, .request = F_DUPFD, .givesDescriptor = true},
    Request{.call = Sys::fcntl, .request = F_DUPFD_CLOEXEC, .givesDescriptor = true},
    Request{.call = Sys::ioctl, .request = FICLONE, .takesDescriptor = true},
};

constexpr Capture kResult{.take = Take::Result, .needsSuccess = true};

template <std::size_t kSize>
void addCapture(std::array<Capture, kSize>& captures, const Capture& capture) {
  captures.at(kSize - std::ranges::count(captures, Take::Nothing, &Capture::take)) = capture;
}

void addArgument(stub::Plan& plan, const ArgInfo& info, std::uint8_t arg, std::uint32_t bytes) {
  const bool isOutput = info.direction == Direction::Out;
  if (info.meaning == IntMeaning::Descriptor || info.meaning == IntMeaning::DirDescriptor) {
    addCapture(plan.before, {Take::Descriptor, arg});
  } else if (info.kind == ArgKind::Path) {
    addCapture(plan.before, {Take::Path, arg, info.dirArg, false, info.emptyMask, info.flagsArg});
  } else if (info.kind == ArgKind::CharPtr) {
    addCapture(plan.before, {Take::Text, arg});
  } else if (info.kind == ArgKind::Buffer && isOutput) {
    addCapture(plan.after, {Take::Filled, arg, info.lengthArg, true, bytes});
  } else if (info.kind == ArgKind::Buffer) {
    addCapture(plan.before, {Take::Counted, arg, info.lengthArg, false, bytes});
  } else if (info.kind == ArgKind::Struct) {
    const Capture whole{Take::Fixed, arg, kNoArg, isOutput, info.size};
    if (!isOutput) {
      addCapture(plan.before, whole);
    }
    if (info.direction != Direction::In) {
      addCapture(plan.after, whole);
    }
  }
}

stub::Plan planPlainCall(const CallInfo& call, std::size_t bytes) {
  // These are decoded, and not shown by their first bytes.
  const bool isWhole = call.id == Sys::getdents64 || call.id == Sys::getcwd;
  const std::size_t most = isWhole ? UINT32_MAX : std::min<std::size_t>(bytes, UINT32_MAX);
  stub::Plan plan;
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    addArgument(plan, call.args[i], static_cast<std::uint8_t>(i), static_cast<std::uint32_t>(most));
  }
  if (call.result == ResultKind::Descriptor) {
    addCapture(plan.after, kResult);
  }
  return plan;
}

stub::Plan planRequest(const Request& request) {
  stub::Plan plan{.hasRequest = true, .request = request.request};
  addCapture(plan.before, {Take::Descriptor, 0});
  if (request.takesDescriptor) {
    addCapture(plan.before, {Take::Descriptor, 2});
  }
  if (request.givesDescriptor) {
    addCapture(plan.after, kResult);
  }
  return plan;
}

}  // namespace

stub::Plans makePlans(const Subscription& wanted, std::size_t bytes) {
  stub::Plans plans;
  std::uint8_t count = 0;
  const auto add = [&](Sys id, stub::Plan plan) {
    if (const auto call =
            wanted.has(id) ? SpelledCall::encode(abiTables().front(), id, {}) : std::nullopt) {
      plan.number = static_cast<std::uint32_t>(call->raw.number);
      plans.plans.at(++count) = plan;
      std::uint8_t& first = plans.first.at(plan.number);
      first = first != 0 ? first : count;
    }
  };
  for (const Sys id : kPlainCalls) {
    add(id, planPlainCall(callInfo(id), bytes));
  }
  for (const Request& request : kRequests) {
    add(request.call, planRequest(request));
  }
  plans.plans.at(count + 1).number = UINT32_MAX;
  return plans;
}

Subscription callsOfStub(const stub::Plans& plans) {
  Subscription calls;
  for (const AbiCall& row : abiTables().front().calls) {
    if (std::cmp_less(row.number, plans.first.size()) && plans.first.at(row.number) != 0) {
      calls.add(row.id);
    }
  }
  if (!calls.empty()) {
    for (const Sys own : {Sys::readlink, Sys::rt_sigprocmask, Sys::clock_gettime}) {
      calls.add(own);
    }
  }
  return calls;
}

}  // namespace chaperone
