#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "chaperone/file_facts.h"

namespace confine {

// The sockets that the tree has made, and so may reach with no rule.
class OwnSockets {
 public:
  OwnSockets() = default;
  OwnSockets(const OwnSockets&) = delete;
  OwnSockets& operator=(const OwnSockets&) = delete;
  ~OwnSockets();

  // A named Unix socket. It is held open, so that no other program's can get its inode number.
  void add(const std::string& path);
  [[nodiscard]] bool has(const chaperone::FileFacts& facts) const;

  // A TCP socket that listens.
  void addListener(int port, std::uint64_t inode);

  // Whether one of those listens on the port now, and no other program does on any address.
  [[nodiscard]] bool isOnlyListener(int port) const;
  [[nodiscard]] bool hasListened(int port) const { return listeners_.contains(port); }

 private:
  void forgetRemoved();

  std::map<std::pair<dev_t, ino_t>, int> files_;
  std::size_t nextSweep_ = 0;  // at this many files
  std::map<int, std::set<std::uint64_t>> listeners_;
};

// Of any program, for TCP and on any address.
bool hasListener(int port);

// Whether these processes have the UDP port now, and no other does on any address.
bool isOwnUdpPort(int port, const std::vector<int>& tree);

}  // namespace confine
