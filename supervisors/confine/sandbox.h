#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "chaperone/file_facts.h"
#include "chaperone/setup.h"
#include "file_policy.h"
#include "net_policy.h"
#include "private_directory.h"
#include "rules.h"

namespace confine {

// The named Unix sockets that the tree has made. Each is held open, so that no other program's
// socket can get its inode number.
class OwnSockets {
 public:
  OwnSockets() = default;
  OwnSockets(const OwnSockets&) = delete;
  OwnSockets& operator=(const OwnSockets&) = delete;
  ~OwnSockets();

  void add(const std::string& path);
  [[nodiscard]] bool has(const chaperone::FileFacts& facts) const;

 private:
  std::map<std::pair<dev_t, ino_t>, int> files_;
};

// The default policy and the user's rules: one for the whole tree.
struct Sandbox {
  // Also cuts down the launch's environment and descriptors. Throws Error.
  Sandbox(chaperone::Setup& setup, const std::vector<Rule>& rules);

  FilePolicy files;
  NetPolicy net;
  OwnSockets sockets;
  std::set<int> chosenPorts;  // bound by number, not left to the kernel
  PrivateDirectory directory;
  bool namesAddresses = true;  // lets a socket be made only to see where it would go
  bool mayChangeOldFiles = false;
  std::string hostsFile;  // what the command gets for /etc/hosts, if a rule names a host
};

// The variable's entry in an environment, replaced or added.
void setVariable(std::vector<std::string>& environment, const std::string& entry);

}  // namespace confine
