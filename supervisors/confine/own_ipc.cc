#include "own_ipc.h"

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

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

std::optional<OwnIpc::Object> OwnIpc::findKey(Kind kind, std::int64_t key) const {
  const auto found = ids_.find({kind, key});
  return found != ids_.end() ? std::optional(objects_.at({kind, found->second})) : std::nullopt;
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
