#include "runtime/call/name_guard.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "runtime/call/moved_files.h"

namespace chaperone {
namespace {

// From linux/userfaultfd.h of Linux 6.1: UFFD_USER_MODE_ONLY and USERFAULTFD_IOC_NEW.
constexpr std::uint64_t kUserFaultsOnly = 1;
constexpr std::int64_t kNewUserFaultFd = 0xaa00;

// No rule names it.
constexpr const char* kNowhere = "/\x01";

class MoveJudge {
 public:
  MoveJudge(RtIfc& runtime, NameRules& rules) : runtime_(&runtime), rules_(&rules) {}

  void judge(const Path& source, const Path& target, bool isLink) {
    const FileFacts& facts = source.facts();
    const NameChange change{source.resolved(), target.resolved(), isLink, S_ISLNK(facts.mode),
                            target.facts().exists};
    if (!change.from.starts_with('/') || !change.to.starts_with('/') || change.from == change.to) {
      return;
    }
    if (!facts.exists) {
      // The kernel must not be left to say so, since the file could be made meanwhile.
      if (rules_->findEscaped(change) || rules_->canTellApart(change.from, change.to)) {
        runtime_->fake(-ENOENT, rules_->anyRule());
      }
    } else if (!refuses(change) && S_ISDIR(facts.mode) && !isLink &&
               rules_->canTellApart(change.from, change.to)) {
      visitMovedFiles(change.from, facts, [&](const std::string& rest, const FileFacts& inside) {
        return !refuses({change.from + rest, change.to + rest, false, S_ISLNK(inside.mode), false,
                         rest.size()});
      });
    }
  }

 private:
  bool refuses(const NameChange& change) {
    const std::optional<Where> rule = rules_->findEscaped(change);
    if (rule) {
      runtime_->abort(
          EXDEV, fmt::format("as {}, {} would get round this rule", change.to, change.from), *rule);
    }
    return rule.has_value();
  }

  RtIfc* runtime_;
  NameRules* rules_;
};

void guardMove(RtIfc& runtime, Call& call, NameRules& rules) {
  std::vector<Path> names;
  for (std::size_t i = 0; i < call.info().args.size(); ++i) {
    if (call.info().args[i].kind == ArgKind::Path) {
      names.emplace_back(call.arg<Path>(i)).lockVal();
    }
  }
  MoveJudge judge(runtime, rules);
  judge.judge(names.at(0), names.at(1), call.info().has(Effect::NamesLink));
  if (call.id() == Sys::renameat2 && (call.arg<Integer>(4).get() & RENAME_EXCHANGE) != 0) {
    judge.judge(names.at(1), names.at(0), false);
  }
}

// In the order in which the kernel tests the flags; see mount(2).
bool isHarmlessMount(Call& call, NameRules& rules) {
  auto flags = static_cast<std::uint64_t>(call.arg<Integer>(3).get());
  flags &= (flags & MS_MGC_MSK) == MS_MGC_VAL ? ~std::uint64_t{MS_MGC_MSK} : flags;
  if ((flags & (MS_REMOUNT | MS_BIND)) != 0) {
    return (flags & MS_REMOUNT) != 0;
  }
  if ((flags & (MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE)) != 0) {
    return true;
  }
  auto target = call.arg<Path>(1);
  auto type = call.arg<CharPtr>(2);
  target.lockVal();
  type.lockVal();
  if ((flags & MS_MOVE) != 0) {
    return false;
  }
  return type.get() == "proc"
             ? target.resolved() == "/proc"
             : type.get() == "tmpfs" && !rules.canTellApart(target.resolved(), kNowhere);
}

Subscription findNamingCalls() {
  Subscription calls = callsWith(Effect::NamesRename | Effect::NamesLink | Effect::NamesMount);
  calls.remove(Sys::umount2);
  // What is open in a detached mount gets names that start at the top of that.
  calls.add(Sys::umount2, {{1, Compare::NotEqual, 0, MNT_DETACH}});
  for (const Sys call : {Sys::open_tree, Sys::open_tree_attr}) {
    calls.add(
        call,
        {{2, Compare::NotEqual, 0,
          ~std::uint64_t{O_CLOEXEC | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT}}});
  }
  calls.add(Sys::userfaultfd, {{0, Compare::Equal, 0, kUserFaultsOnly}});
  calls.add(Sys::ioctl,
            {{1, Compare::Equal, kNewUserFaultFd}, {2, Compare::Equal, 0, kUserFaultsOnly}});
  calls.add(Sys::fsopen);
  calls.add(Sys::fsmount);
  calls.add(Sys::setns, {{1, Compare::Equal, 0}});
  calls.add(Sys::setns, {{1, Compare::NotEqual, 0, CLONE_NEWNS}});
  return calls;
}

}  // namespace

bool canTellApart(const Glob& glob, const std::string& first, const std::string& second) {
  const bool matches = glob.matches(first);
  return matches != glob.matches(second) ||
         (!matches && glob.progressIn(first) != glob.progressIn(second));
}

std::optional<Where> GlobRules::findEscaped(const NameChange& change) {
  for (const auto& [glob, crossing, where] : *globs_) {
    const bool wasIn = glob.matches(change.from);
    if (wasIn != glob.matches(change.to) && crossing != (wasIn ? Crossing::In : Crossing::Out)) {
      return where;
    }
  }
  return std::nullopt;
}

bool GlobRules::canTellApart(const std::string& first, const std::string& second) {
  return std::ranges::any_of(*globs_, [&](const GuardedNames& guarded) {
    return chaperone::canTellApart(guarded.glob, first, second);
  });
}

const Subscription& namingCalls() {
  static const Subscription kCalls = findNamingCalls();
  return kCalls;
}

void guardNames(RtIfc& runtime, Call& call, NameRules& rules) {
  if (runtime.isDecided() || !isAmong(call, namingCalls())) {
    return;
  }
  if (call.info().has(Effect::NamesRename | Effect::NamesLink)) {
    guardMove(runtime, call, rules);
  } else if (call.id() == Sys::userfaultfd || call.id() == Sys::ioctl) {
    runtime.abort(EPERM,
                  "a handler of the kernel's page faults could stall a call that this rule checks",
                  rules.anyRule());
  } else if (call.id() == Sys::fsopen) {
    runtime.fake(-ENOSYS, rules.anyRule());  // programs then try mount(2)
  } else if (call.id() != Sys::mount || !isHarmlessMount(call, rules)) {
    runtime.abort(EPERM, "other mounts could give a file a name that gets round this rule",
                  rules.anyRule());
  }
}

}  // namespace chaperone
