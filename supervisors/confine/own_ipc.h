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
  void forget(Kind kind, int id);
  void removeAll();

  [[nodiscard]] bool has(Kind kind, int id) const { return objects_.contains({kind, id}); }
  [[nodiscard]] std::optional<Object> findKey(Kind kind, std::int64_t key) const;

  // What its shared memory takes, attached or not.
  [[nodiscard]] std::uint64_t bytesInMemory() const;

 private:
  std::map<std::pair<Kind, int>, Object> objects_;
  std::map<std::pair<Kind, std::int64_t>, int> ids_;
};

}  // namespace confine
