#include "own_ipc.h"

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include <climits>

#include "paths.h"
#include "rules.h"

namespace confine {

void OwnIpc::add(Kind kind, const Object& object) {
  forget(kind, object.id);
  objects_.emplace(std::pair(kind, object.id), object);
  if (object.key != IPC_PRIVATE) {
    ids_[{kind, object.key}] = object.id;
  }
}

void OwnIpc::forget(Kind kind, int id) {
  if (const auto entry = objects_.extract({kind, id})) {
    ids_.erase({kind, entry.mapped().key});
  }
}

std::optional<OwnIpc::Mark> OwnIpc::markOfRemoved(int id) {
  shmid_ds status{};
  return ::shmctl(id, IPC_STAT, &status) == 0 && (status.shm_perm.mode & SHM_DEST) != 0
             ? std::optional(Mark{status.shm_cpid, status.shm_ctime})
             : std::nullopt;
}

void OwnIpc::noteRemoval(Kind kind, int id) {
  forget(kind, id);
  if (const std::optional<Mark> mark = kind == Kind::Memory ? markOfRemoved(id) : std::nullopt) {
    std::erase_if(removedMemory_,
                  [](const auto& old) { return markOfRemoved(old.first) != old.second; });
    removedMemory_[id] = *mark;
  }
}

bool OwnIpc::mayUse(Kind kind, int id) const {
  const auto removed = kind == Kind::Memory ? removedMemory_.find(id) : removedMemory_.end();
  return objects_.contains({kind, id}) ||
         (removed != removedMemory_.end() && markOfRemoved(id) == removed->second);
}

std::optional<OwnIpc::Object> OwnIpc::findKey(Kind kind, std::int64_t key) const {
  const auto found = ids_.find({kind, key});
  return found != ids_.end() ? std::optional(objects_.at({kind, found->second})) : std::nullopt;
}

std::uint64_t OwnIpc::bytesInMemory() const {
  constexpr std::size_t kMaxSize = std::size_t{16} << 20;
  constexpr std::size_t kResident = 14;  // the column, which that of swapped bytes follows
  std::uint64_t sum = 0;
  const std::string table =
      objects_.empty() && removedMemory_.empty() ? "" : readStart("/proc/sysvipc/shm", kMaxSize);
  for (const std::string& line : splitAt(table, '\n')) {
    std::vector<std::string> fields = splitAt(line, ' ');
    std::erase(fields, "");
    if (fields.size() > kResident + 1 &&
        mayUse(Kind::Memory, parseNumber(fields[1], INT_MAX).value_or(-1))) {
      sum += std::stoull(fields[kResident]) + std::stoull(fields[kResident + 1]);
    }
  }
  return sum;
}

void OwnIpc::removeAll() {
  for (const auto& [name, object] : std::exchange(objects_, {})) {
    switch (name.first) {
      case Kind::Memory:
        ::shmctl(object.id, IPC_RMID, nullptr);
        break;
      case Kind::Semaphores:
        ::semctl(object.id, 0, IPC_RMID);
        break;
      case Kind::Queue:
        ::msgctl(object.id, IPC_RMID, nullptr);
        break;
    }
  }
  ids_.clear();
}

}  // namespace confine
