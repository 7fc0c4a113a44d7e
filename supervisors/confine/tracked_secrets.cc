#include "tracked_secrets.h"

#include "git_config.h"
#include "paths.h"
#include "profiles.h"

namespace confine {

bool TrackedSecrets::letsRead(const FilePolicy& files, const std::string& program,
                              const std::string& path) {
  constexpr std::size_t kMaxIndexSize = std::size_t{64} << 20;
  constexpr off_t kLargestFile = off_t{1} << 20;
  constexpr std::int64_t kNanoseconds = 1'000'000'000;
  const Rule* rule = nameOf(program) == "git" ? files.denied().find(path) : nullptr;
  const auto status = rule != nullptr && isBundled(*rule) ? entryStatusOf(path) : std::nullopt;
  if (!status || !S_ISREG(status->st_mode) || status->st_size > kLargestFile ||
      (files.rightsOn(path) & kMayRead) == 0) {
    return false;
  }
  if (!indexes_) {
    indexes_.emplace();
    for (const std::string& repository : repositories_) {
      const std::string index = joinPath(repository, "index");
      const auto file = entryStatusOf(index);
      if (file && S_ISREG(file->st_mode) && (files.rightsOn(index) & kMayRead) != 0 &&
          files.denied().find(index) == nullptr) {
        *indexes_ += readStart(index, kMaxIndexSize - indexes_->size());
      }
    }
  }
  const std::int64_t time = (status->st_ctim.tv_sec * kNanoseconds) + status->st_ctim.tv_nsec;
  auto& [timeOfVerdict, isTracked] = verdicts_[path];
  if (std::exchange(timeOfVerdict, time) != time) {
    const std::string name = gitObjectName(path);
    isTracked = !name.empty() && indexes_->find(name) != std::string::npos;
  }
  return isTracked;
}

}  // namespace confine
