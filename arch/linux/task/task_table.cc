#include "arch/linux/task/task_table.h"

#include <sched.h>

#include "arch/linux/task/tree.h"

namespace chaperone {

Task* TaskTable::find(int tid) const {
  const auto found = tasks_.find(tid);
  return found == tasks_.end() ? nullptr : found->second.get();
}

std::vector<Task*> TaskTable::all() const {
  std::vector<Task*> tasks;
  tasks.reserve(tasks_.size());
  for (const auto& [tid, task] : tasks_) {
    tasks.push_back(task.get());
  }
  return tasks;
}

std::vector<ThreadGroup*> TaskTable::groups() const {
  std::vector<ThreadGroup*> groups;
  for (const auto& [tid, task] : tasks_) {
    if (task->group().threads.front() == task.get()) {
      groups.push_back(&task->group());
    }
  }
  return groups;
}

Task& TaskTable::add(Tree& tree, const std::shared_ptr<ThreadGroup>& group, int tid) {
  if (Task* stale = find(tid)) {
    remove(*stale);
  }
  Task& task = *(tasks_[tid] = std::make_unique<Task>(tree, group, tid));
  group->threads.push_back(&task);
  return task;
}

Task& TaskTable::addFirst(Tree& tree, int pid, int tid, Coverage coverage) {
  const auto group = std::make_shared<ThreadGroup>(ThreadGroup{
      .pid = pid, .coverage = std::move(coverage), .descriptorTable = ++descriptorTables_});
  Task& task = add(tree, group, tid);
  task.state().unfiltered = group->coverage.unfiltered;
  return task;
}

Task& TaskTable::addThread(Task& sibling, int tid) {
  Task& task = add(sibling.tree(), sibling.sharedGroup(), tid);
  task.state().unfiltered = sibling.state().unfiltered;
  return task;
}

Task& TaskTable::addChild(Task& parent, int pid, std::uint64_t cloneFlags) {
  ThreadGroup& home = parent.group();
  const auto group = std::make_shared<ThreadGroup>(
      ThreadGroup{.pid = pid, .parentTid = parent.tid(), .coverage = home.coverage});
  group->coverage.unfiltered = parent.state().unfiltered;
  group->mayHaveOwnMounts = home.mayHaveOwnMounts || (cloneFlags & CLONE_NEWNS) != 0;
  hasClonedMounts_ = hasClonedMounts_ || group->mayHaveOwnMounts;

  // A region made on first use may have come after the fork itself.
  if ((cloneFlags & CLONE_VM) != 0) {
    group->memory = home.memory;
  } else if (parent.tree().confining) {
    group->memory = {.region = home.memory.region, .regionFailure = home.memory.regionFailure};
  }
  if ((cloneFlags & CLONE_FILES) != 0) {
    home.mayShareDescriptors = true;
    group->mayShareDescriptors = true;
    group->descriptorTable = home.descriptorTable;
  } else {
    group->descriptorTable = ++descriptorTables_;
  }

  Task& task = add(parent.tree(), group, pid);
  task.state().unfiltered = group->coverage.unfiltered;
  return task;
}

void TaskTable::finishExec(Task& task) {
  ThreadGroup& group = task.group();
  for (Task* thread : std::vector(group.threads)) {
    if (thread != &task) {
      remove(*thread);
    }
  }
  task.tree().gate.leave(task);
  task.tree().parking.forget(task.tid());
  auto node = tasks_.extract(task.tid());
  task.startProgram();
  node.key() = task.tid();
  tasks_.insert(std::move(node));

  group.memory = {.awaitsFixedRegion = task.tree().confining};
  group.descriptorTable = ++descriptorTables_;
  group.mayShareDescriptors = false;
}

void TaskTable::remove(Task& task) {
  task.tree().gate.leave(task);
  task.tree().parking.forget(task.tid());
  std::erase(task.group().threads, &task);
  tasks_.erase(task.tid());
}

}  // namespace chaperone
