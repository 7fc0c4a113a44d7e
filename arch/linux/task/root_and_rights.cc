#include "arch/linux/task/root_and_rights.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <string>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/path/path_naming.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"
#include "runtime/base/fast_paths.h"

namespace chaperone {
namespace {

bool changesRights(Sys call) { return callInfo(call).has(Effect::NamesRights); }

// What the kernel weighs in a lookup, but for the security label; empty if we cannot tell.
std::string rightsOf(int tid) {
  const std::string status = readProcFile(tid, "status");
  const std::string userNamespace = readProcLink(tid, "ns/user");
  if (status.empty() || userNamespace.empty()) {
    return {};
  }
  std::string rights = userNamespace;
  for (const std::string_view key : {"Uid", "Gid", "Groups", "CapEff", "CapPrm"}) {
    rights.append("\n").append(fieldOf(status, key));
  }
  return rights;
}

// A thread changes its label with a plain write(2), and an administrator with a new policy.
bool hasOurLabel(int tid) {
  const auto labelOf = [](int id) { return readProcFile(id, "attr/current"); };
  static const bool kKernelHasLabels = !labelOf(::getpid()).empty();
  return !kKernelHasLabels || labelOf(tid) == labelOf(::getpid());
}

// access(2) goes by the real ids, and drops the capabilities of any user but root.
bool accessHasOurRights() {
  const std::string status = readProcFile(::getpid(), "status");
  const auto capabilities = [&](std::string_view key) {
    return numberAt(fieldOf(status, key), 0, 16);
  };
  return ::getuid() == ::geteuid() && ::getgid() == ::getegid() &&
         capabilities("CapEff") == (::getuid() == 0 ? capabilities("CapPrm") : 0);
}

}  // namespace

Subscription rootAndRightsChangers() { return callsWith(Effect::NamesRoot | Effect::NamesRights); }

void noteCall(Task& task, Sys call) {
  // A new root reaches other threads too, at a moment that we do not see.
  if (callInfo(call).has(Effect::NamesRoot)) {
    task.tree().mayHaveNewRoots = true;
  } else if (changesRights(call)) {
    task.state().known.hasOurRights.reset();
    task.state().known.credentials.reset();
  }
}

Viewpoint viewpointOf(Task& task) {
  const Tree& tree = task.tree();
  return {.pid = task.pid(),
          .tid = task.tid(),
          .sharesOurRoot = sharesOurRoot(task),
          .inheritsOurRoot =
              !tree.isAttached && !tree.mayHaveNewRoots && !task.group().mayHaveOwnMounts,
          .checksMounts =
              tree.refusesDetachedFiles && (tree.mayHaveNewRoots || tree.tasks.hasClonedMounts())};
}

bool sharesOurRoot(Task& task) {
  // A call may have been under way when we attached.
  if (task.tree().mayHaveNewRoots || task.tree().isAttached || !isOn(FastPath::SharedRoot)) {
    return false;
  }
  std::optional<bool>& known = task.state().known.sharesOurRoot;
  if (!known) {
    // A mount belongs to one namespace.
    const std::optional<MountedFile> ours = identifyFile(AT_FDCWD, "/");
    known =
        ours && ours == identifyFile(AT_FDCWD, fmt::format("/proc/{}/root/", task.tid()).c_str());
  }
  return *known;
}

bool hasOurRights(Task& task) {
  static const std::string kOurs = accessHasOurRights() ? rightsOf(::getpid()) : "";
  std::optional<bool>& known = task.state().known.hasOurRights;
  if (!known) {
    known = !kOurs.empty() && rightsOf(task.tid()) == kOurs;
  }
  return *known && hasOurLabel(task.tid());
}

Credentials credentialsOf(Task& task) {
  std::optional<Credentials>& known = task.state().known.credentials;
  if (known) {
    return *known;
  }
  static const Credentials kOurs{::getuid(), ::geteuid(), ::getgid(), ::getegid()};
  if (task.state().known.hasOurRights.value_or(false)) {
    return kOurs;
  }
  const std::string status = task.procFile("status");
  // /proc may hide the thread. What an ordinary user traces can gain no other ids.
  if (status.empty() && kOurs.euid != 0) {
    return kOurs;
  }
  const auto id = [&](std::string_view key, std::size_t index) {
    return static_cast<std::uint32_t>(numberAt(fieldOf(status, key), index).value_or(UINT32_MAX));
  };
  const Credentials now{id("Uid", 0), id("Uid", 1), id("Gid", 0), id("Gid", 1)};
  // At any other time, a change that noteCall() has already heard of may be still to come.
  if (task.is<phase::AtEntry>() && !changesRights(task.currentCall().original.raw.id) &&
      !status.empty()) {
    known = now;
  }
  return now;
}

}  // namespace chaperone
