#include "arch/linux/path/step_recorder.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "arch/linux/path/path_naming.h"
#include "chaperone/errors.h"
#include "runtime/base/file_status.h"

namespace chaperone {
namespace {

// Each step holds the whole name, so that 40 long links could take gigabytes.
constexpr std::size_t kMaxSize = std::size_t{8} << 20;

FileFacts factsOf(int handle) {
  struct stat status{};
  return handle >= 0 && ::fstat(handle, &status) == 0 ? chaperone::factsOf(status) : FileFacts{};
}

std::string_view withoutSlashes(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of('/'), text.size()));
  return text.substr(0, text.find_last_not_of('/') + 1);
}

}  // namespace

void StepRecorder::add(const std::string& path, int directory, int entry, const FileFacts& facts,
                       std::string_view rest) {
  size_ += path.size() + rest.size();
  if (size_ > kMaxSize) {
    throw ArgumentError(ENAMETOOLONG, ArgumentError::Blame::Program, "a name has too many steps");
  }
  hasLast_ = !path.starts_with("/proc/");
  if (hasLast_) {
    WalkStep& step = steps_.emplace_back();
    step.path = path;
    step.facts = facts;
    step.directory = factsOf(directory);
    step.linkText = S_ISLNK(step.facts.mode) ? readLinkText(entry, "").value_or("") : "";
    step.remainder = withoutSlashes(rest);
  }
}

void StepRecorder::follow() {
  if (hasLast_) {
    steps_.back().isFollowed = true;
    openLinks_.push_back(steps_.size() - 1);
  }
}

void StepRecorder::arrive(const std::string& path, int file, std::string_view rest) {
  while (!openLinks_.empty() &&
         withoutSlashes(rest).size() <= steps_[openLinks_.back()].remainder.size()) {
    steps_[openLinks_.back()].destination = {path, factsOf(file)};
    openLinks_.pop_back();
  }
}

Walk StepRecorder::finish(const PathQuery& query, const Resolution& resolution,
                          bool followsLast) && {
  Walk walk;
  if (resolution.error == 0 && hasLast_ && steps_.back().path == resolution.path) {
    walk.end = steps_.back();
    walk.end.remainder.clear();
  }
  walk.end.path = resolution.path;
  walk.end.facts = resolution.facts;
  for (WalkStep& step : steps_) {
    if (step.isFollowed && (step.remainder.empty() || step.destination.path.empty())) {
      step.destination = {resolution.path, resolution.facts};
    }
  }
  walk.steps = std::move(steps_);
  walk.entry = {resolution.entry, resolution.entryFacts};
  const std::string_view name = withoutSlashes(query.path);
  const std::string_view last = name.substr(name.rfind('/') + 1);
  walk.followsLast = followsLast || last == "." || last == "..";
  walk.dirfd = query.directory.value_or(AT_FDCWD);
  return walk;
}

}  // namespace chaperone
