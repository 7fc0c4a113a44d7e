#pragma once

#include <string>
#include <vector>

namespace chaperone::ghost {

// The directory whose files stand in for the host's, where it has them.
class Sysroot {
 public:
  Sysroot(std::string directory, bool is64);

  // The name to give the host for a name that the guest wants to read.
  [[nodiscard]] std::string translate(const std::string& path) const;

  [[nodiscard]] const std::string& directory() const { return directory_; }

 private:
  std::string directory_;
  bool is64_;
  std::vector<std::string> tops_;  // such as "/lib/": names elsewhere cost no look-up
};

}  // namespace chaperone::ghost
