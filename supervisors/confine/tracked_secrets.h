#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "file_policy.h"

namespace confine {

// A hidden file that has been committed, and not changed since, is in the repository anyway. git
// must be able to read it, or else takes it for changed, and can commit nothing.
class TrackedSecrets {
 public:
  explicit TrackedSecrets(std::vector<std::string> repositories)
      : repositories_(std::move(repositories)) {}

  bool letsRead(const FilePolicy& files, const std::string& program, const std::string& path);

 private:
  std::vector<std::string> repositories_;

  // Read once, so that a command cannot try guess after guess at a file's contents.
  std::optional<std::string> indexes_;
  std::map<std::string, std::pair<std::int64_t, bool>> verdicts_;  // with the file's time of change
};

}  // namespace confine
