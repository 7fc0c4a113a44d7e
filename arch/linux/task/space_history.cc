#include "arch/linux/task/space_history.h"

#include <algorithm>
#include <cstring>

#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {

TentativeRelease::~TentativeRelease() {
  if (!contents.empty()) {
    ::explicit_bzero(contents.data(), contents.size());
  }
}

std::shared_ptr<SpaceHistory> SpaceHistory::forked() const {
  return std::make_shared<SpaceHistory>(SpaceHistory{.lent = lent,
                                                     .hasMovedLentPages = hasMovedLentPages,
                                                     .mayBeSealed = mayBeSealed,
                                                     .highestBreak = highestBreak});
}

std::vector<Task*> foreignUsers(Task& task) {
  const std::shared_ptr<SpaceHistory>& history = task.group().memory.history;
  if (history.use_count() <= 1) {
    return {};
  }
  std::vector<Task*> users = task.tree().tasks.all();
  std::erase_if(users, [&](Task* other) {
    return other->group().memory.history != history || other->pid() == task.pid() ||
           other->isExiting();
  });
  return users;
}

void noteOnce(Task& task, const std::string& message) {
  if (SpaceHistory* history = task.group().memory.history.get()) {
    if (std::ranges::find(history->notes, message) != history->notes.end()) {
      return;
    }
    history->notes.push_back(message);
  }
  task.tree().notices.push_back({task.pid(), Action::Note, message});
}

}  // namespace chaperone
