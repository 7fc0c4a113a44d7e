#include "specc/siblings.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <ranges>

namespace chaperone::specc {
namespace {

using CallSet = std::bitset<kSysCount>;

struct Family {
  std::string_view calls;
  std::string_view event;   // the standard event that covers it
  std::string_view lesser;  // calls that do only part of the job, and that nobody would miss
};

constexpr Family kFamilies[] = {
    {"open openat openat2", "fileOpen", "creat"},
    {"stat lstat newfstatat statx", "fileProbe"},
    {"access faccessat faccessat2", "fileProbe"},
    {"readlink readlinkat", "fileProbe"},
    {"mkdir mkdirat", "fileCreate"},
    {"mknod mknodat", "fileCreate"},
    {"unlink unlinkat", "fileRemove", "rmdir"},
    {"rename renameat renameat2", "fileRename"},
    {"link linkat", "fileLink"},
    {"symlink symlinkat", "fileLink"},
    {"chmod fchmod fchmodat fchmodat2", "fileAttr"},
    {"chown fchown lchown fchownat", "fileAttr"},
    {"utime utimes futimesat utimensat", "fileAttr"},
    {"setxattr lsetxattr fsetxattr setxattrat", "fileAttr"},
    {"removexattr lremovexattr fremovexattr removexattrat", "fileAttr"},
    {"read readv pread64 preadv preadv2", "readFd"},
    {"write writev pwrite64 pwritev pwritev2", "writeFd"},
    {"fork vfork clone clone3", "processSpawn"},
    {"execve execveat", "processExec"},
    {"connect sendto sendmsg sendmmsg", "netConnect"},
    {"kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal", "processSignal"},
    {"setuid setreuid setresuid", "userChange"},
    {"accept accept4"},
    {"chdir fchdir"},
    {"dup2 dup3"},
    {"pipe pipe2"},
    {"setrlimit prlimit64"},
};

std::vector<Sys> callsIn(std::string_view names) {
  std::vector<Sys> calls;
  for (const auto name : std::views::split(names, ' ')) {
    calls.push_back(findCall(std::string_view(name.begin(), name.end())).value());
  }
  return calls;
}

// An empty rule only allows, and what it misses goes to `on default`.
bool hasEffect(const RulePlan& plan) { return !plan.rule->body->body.empty(); }

const Leaf* firstMention(const std::vector<RulePlan>& plans, const std::vector<Sys>& calls) {
  for (const RulePlan& plan : plans | std::views::filter(hasEffect)) {
    for (const Leaf& leaf : plan.leaves) {
      if (leaf.call && leaf.named.file == plan.rule->where.file &&
          std::ranges::find(calls, *leaf.call) != calls.end()) {
        return &leaf;
      }
    }
  }
  return nullptr;
}

}  // namespace

void warnOfMissedSiblings(const std::vector<RulePlan>& plans, Diagnostics& diagnostics) {
  CallSet named;
  for (const RulePlan& plan : plans | std::views::filter(hasEffect)) {
    for (const Leaf& leaf : plan.leaves) {
      if (leaf.call) {
        named.set(static_cast<std::size_t>(*leaf.call));
      }
    }
  }
  for (const Family& family : kFamilies) {
    std::vector<Sys> calls = callsIn(family.calls);
    std::string missed;
    for (const Sys call : calls) {
      if (!named[static_cast<std::size_t>(call)]) {
        missed += fmt::format("{}'{}'", missed.empty() ? "" : ", ", callInfo(call).name);
      }
    }
    std::ranges::copy(callsIn(family.lesser), std::back_inserter(calls));
    if (const Leaf* leaf = missed.empty() ? nullptr : firstMention(plans, calls)) {
      diagnostics.warning(
          leaf->named,
          fmt::format("a program can do what '{}' does with {}, which no rule names{}",
                      callInfo(*leaf->call).name, missed,
                      family.event.empty() ? "" : fmt::format("; '{}' covers them", family.event)));
    }
  }
}

}  // namespace chaperone::specc
