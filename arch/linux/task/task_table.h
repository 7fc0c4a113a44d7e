#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "arch/linux/task/task.h"

namespace chaperone {

// Owns the traced threads, and decides what each new one inherits.
class TaskTable {
 public:
  [[nodiscard]] Task* find(int tid) const;
  [[nodiscard]] std::size_t size() const { return tasks_.size(); }
  [[nodiscard]] std::vector<Task*> all() const;
  [[nodiscard]] std::vector<ThreadGroup*> groups() const;

  Task& addFirst(Tree& tree, int pid, int tid, Coverage coverage);
  Task& addThread(Task& sibling, int tid);
  Task& addChild(Task& parent, int pid, std::uint64_t cloneFlags);

  // The other threads are gone, and this one has the leader's id and a new address space.
  void finishExec(Task& task);

  void remove(Task& task);

  // Whether any process has ever been started in a mount namespace of its own.
  [[nodiscard]] bool hasClonedMounts() const { return hasClonedMounts_; }

 private:
  bool hasClonedMounts_ = false;
  Task& add(Tree& tree, const std::shared_ptr<ThreadGroup>& group, int tid);

  std::unordered_map<int, std::unique_ptr<Task>> tasks_;
  std::uint64_t descriptorTables_ = 0;
};

}  // namespace chaperone
