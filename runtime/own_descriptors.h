#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/loading/blueprint.h"

namespace chaperone {

// The descriptors that supervisors wait on.
class OwnDescriptors {
 public:
  void add(int fd, const Blueprint& owner);
  void remove(int fd);

  [[nodiscard]] std::vector<int> all() const;

  // All of them, if any has come or gone since the last call.
  std::optional<std::vector<int>> takeNews();

  // Null unless it is watched and ready now. One that has been closed is watched no longer.
  const Blueprint* ownerIfReady(int fd);

 private:
  std::map<int, const Blueprint*> owners_;
  bool hasChanged_ = false;
};

}  // namespace chaperone
