#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

namespace confine {

// The System V objects that the tree has made. To the kernel each is private, so the tree has keys
// of its own. Those that are left are removed with this object.
class OwnIpc {
 public:
  enum class Kind : std::uint8_t { Memory, Semaphores, Queue };

  struct Object {
    int id;
    std::int64_t key;
    std::int64_t size;  // in bytes or semaphores
  };

  OwnIpc() = default;
  OwnIpc(const OwnIpc&) = delete;
  OwnIpc& operator=(const OwnIpc&) = delete;
  ~OwnIpc() { removeAll(); }

  void add(Kind kind, const Object& object);
  void noteRemoval(Kind kind, int id);
  void removeAll();

  [[nodiscard]] bool mayUse(Kind kind, int id) const;
  [[nodiscard]] std::optional<Object> findKey(Kind kind, std::int64_t key) const;

  // What its shared memory takes, attached or not.
  [[nodiscard]] std::uint64_t bytesInMemory() const;

 private:
  // Shared memory lasts, and can be attached, until its last user has gone. Its maker and the time
  // of its removal tell it from a later segment with its id.
  using Mark = std::pair<int, std::int64_t>;
  static std::optional<Mark> markOfRemoved(int id);

  void forget(Kind kind, int id);

  std::map<int, Mark> removedMemory_;
  std::map<std::pair<Kind, int>, Object> objects_;
  std::map<std::pair<Kind, std::int64_t>, int> ids_;
};

}  // namespace confine
