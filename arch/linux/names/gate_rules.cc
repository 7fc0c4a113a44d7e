#include "arch/linux/names/gate_rules.h"

#include <algorithm>
#include <utility>

#include "arch/linux/task/coverage.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

// Unlinking and removing a directory count, since another kind of file can then take the name.
// Making a directory does not: the resolver takes a missing one for an empty one.
constexpr Effect kChangesNames = Effect::NamesSymlink | Effect::NamesLink | Effect::NamesRename |
                                 Effect::NamesRemove | Effect::NamesChdir | Effect::NamesRoot |
                                 Effect::NamesMount;

bool mayLookUp(Sys call) {
  return std::ranges::any_of(callInfo(call).args, [](const ArgInfo& arg) {
    return arg.kind == ArgKind::Path || arg.meaning == IntMeaning::Descriptor;
  });
}

// Later lookups wait for a straggler at the gate, as for any change that is under way.
void haltChangers(std::span<Task* const> threads, const Subscription& changers) {
  const std::vector<Task*> stragglers = findStragglers(threads, changers);
  for (Task* thread : stragglers) {
    thread->tree().gate.enter(*thread, GateAccess::Change);
  }
  requireNoStragglers(stragglers);
}

}  // namespace

Subscription nameChangers() { return callsWith(kChangesNames); }

GateAccess gateAccessOf(const Task& task, Sys call) {
  const bool confining = task.tree().confining;
  const ThreadGroup& group = task.group();
  // pidfd_getfd must not overlap with the making of a region: it could take the unsealed file.
  const bool changesNames = task.tree().watchesNames && callInfo(call).has(kChangesNames);
  if ((confining && (changesNames || call == Sys::pidfd_getfd)) ||
      ((confining || group.coverage.watchesDescriptors) &&
       callInfo(call).has(Effect::NamesClose))) {
    return GateAccess::Change;
  }
  return mayLookUp(call) || group.memory.awaitsFixedRegion ? GateAccess::Lookup : GateAccess::None;
}

void enterGate(Task& task) {
  // A lone thread has nobody to wait for it, and cannot fork while it is in this call.
  if (task.tree().tasks.size() == 1) {
    return;
  }
  KernelCall& call = task.currentCall();
  if (gateAccessOf(task, call.original.raw.id) == GateAccess::Change) {
    call.claim.require(GateAccess::Change);
  }
  if (call.claim.access != GateAccess::None) {
    call.claim.usesName |= callInfo(call.original.raw.id).has(kChangesNames);
    task.tree().gate.enter(task, call.claim.access);
    call.atExit.set<at_exit::LeaveGate>();
  }
}

void watchNames(Tree& tree) {
  if (std::exchange(tree.watchesNames, true)) {
    return;
  }
  const Subscription changers = nameChangers();
  for (ThreadGroup* group : tree.tasks.groups()) {
    addUnfiltered(*group, changers);
  }
  haltChangers(tree.tasks.all(), changers);
}

bool watchDescriptorsOf(Task& caller, int ownerTid) {
  const Task* owner = caller.tree().tasks.find(ownerTid);
  if (owner == nullptr) {
    return false;
  }
  ThreadGroup& home = owner->group();
  const bool isPrivate = owner == &caller && home.threads.size() == 1 && !home.mayShareDescriptors;
  if (isPrivate || (home.coverage.watchesDescriptors && !home.mayShareDescriptors)) {
    return false;
  }
  const Subscription changers = callsWith(Effect::NamesClose);
  std::vector<Task*> unwatched;
  for (ThreadGroup* group : caller.tree().tasks.groups()) {
    if (group->descriptorTable == home.descriptorTable &&
        !std::exchange(group->coverage.watchesDescriptors, true)) {
      addUnfiltered(*group, changers);
      unwatched.insert(unwatched.end(), group->threads.begin(), group->threads.end());
    }
  }
  haltChangers(unwatched, changers);
  return !unwatched.empty();
}

void holdDescriptors(Task& task) {
  task.currentCall().claim.require(GateAccess::Lookup);
  watchDescriptorsOf(task, task.tid());
}

bool holdId(Task& task, int id) {
  const Task* target = task.tree().tasks.find(id);
  if (target == nullptr || id == task.pid() || id == task.tid() || !task.is<phase::AtEntry>()) {
    return target != nullptr;
  }
  GateClaim& claim = task.currentCall().claim;
  claim.require(GateAccess::Lookup);
  claim.ids.push_back(id);
  if (id == target->pid() || target->pid() == task.pid()) {
    return true;
  }
  // A thread that execs gives its id up by itself.
  claim.require(GateAccess::Change);
  const KernelCall* theirs = target->call();
  return theirs == nullptr ||
         (theirs->original.raw.id != Sys::execve && theirs->original.raw.id != Sys::execveat);
}

}  // namespace chaperone
