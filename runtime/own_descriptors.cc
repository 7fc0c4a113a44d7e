#include "runtime/own_descriptors.h"

#include <poll.h>

#include <utility>

namespace chaperone {

void OwnDescriptors::add(int fd, const Blueprint& owner) {
  owners_[fd] = &owner;
  hasChanged_ = true;
}

void OwnDescriptors::remove(int fd) { hasChanged_ |= owners_.erase(fd) > 0; }

std::vector<int> OwnDescriptors::all() const {
  std::vector<int> descriptors;
  descriptors.reserve(owners_.size());
  for (const auto& [fd, owner] : owners_) {
    descriptors.push_back(fd);
  }
  return descriptors;
}

std::optional<std::vector<int>> OwnDescriptors::takeNews() {
  return std::exchange(hasChanged_, false) ? std::optional(all()) : std::nullopt;
}

const Blueprint* OwnDescriptors::ownerIfReady(int fd) {
  const auto found = owners_.find(fd);
  pollfd source{fd, POLLIN, 0};
  if (found == owners_.end() || ::poll(&source, 1, 0) <= 0) {
    return nullptr;
  }
  if ((source.revents & POLLNVAL) != 0) {
    remove(fd);
    return nullptr;
  }
  return found->second;
}

}  // namespace chaperone
