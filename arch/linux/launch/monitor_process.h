#pragma once

#include <vector>

namespace chaperone {

// Turns a freshly forked process into the monitor.
class MonitorProcess {
 public:
  // Leaves the caller's session and takes charge of signals. Throws Error.
  explicit MonitorProcess(int channel);

  // Once the files that the options name have been read: closes what we inherited, but for standard
  // error, so that no pipe stays open on our account, leaves the working directory, and makes us
  // non-dumpable.
  void seal() const;

 private:
  std::vector<int> inherited_;
};

}  // namespace chaperone
