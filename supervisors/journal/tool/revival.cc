#include "revival.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <utility>

#include "../failure.h"
#include "../place.h"
#include "survey.h"

namespace journal {

// A journal on another file system could keep no link, and the run may never have used the other
// name. So we look for it below the run's directory.
Revival::Revival(const Store& store) : store_(&store) {
  namespace fs = std::filesystem;
  const History& history = store.history();
  const auto isCutOff = [&](Id node) {
    return !history[node].spot && history.isChanged(node) &&
           hasUnknownNames(*history.fileOf(node)) &&
           !statusOf(store.linkTo(history[node].file.value_or(0)));
  };
  if (std::ranges::none_of(std::views::iota(kRoot, history.nodes().size()), isCutOff)) {
    return;
  }
  std::error_code error;
  for (fs::recursive_directory_iterator each(history.startDirectory(),
                                             fs::directory_options::skip_permission_denied, error);
       each != fs::recursive_directory_iterator(); each.increment(error)) {
    Status status{};
    const std::optional<Id> file = ::lstat(each->path().c_str(), &status) == 0
                                       ? history.fileWith(status.st_dev, status.st_ino)
                                       : std::nullopt;
    if (file && hasUnknownNames(history.files()[*file]) &&
        isOurTime(history, toNanoseconds(status.st_ctim))) {
      otherNames_.emplace(*file, each->path());
    }
  }
}

bool Revival::hasUnknownNames(const File& file) const {
  const auto isOld = [&](Id name) { return !store_->history().isMade(name); };
  return file.type != S_IFDIR && file.state &&
         std::cmp_greater(file.state->links, std::ranges::count_if(file.names, isOld));
}

bool Revival::bringBack(Id node, const std::string& path) const {
  const Id id = store_->history()[node].file.value_or(0);
  const File& file = store_->history().files()[id];
  const FileState state = file.state.value_or(FileState{});
  const auto linkFrom = [&](const std::string& kept) {
    return ::link(kept.c_str(), path.c_str()) == 0;
  };
  const auto isTheFile = [&](const auto& other) {
    return statusOf(other.second).value_or(Status{}).st_ino == file.inode && linkFrom(other.second);
  };
  if (file.type == S_IFDIR) {
    must(::mkdir(path.c_str(), S_IRWXU), "make it again");
    return true;
  }
  const auto [first, last] = otherNames_.equal_range(id);
  if (linkToKnownName(file, path) || linkFrom(store_->linkTo(id)) ||
      std::any_of(first, last, isTheFile)) {
    return true;
  }
  if (file.type == S_IFLNK) {
    must(::symlink(state.target.c_str(), path.c_str()), "make it again");
  } else if (file.type == S_IFREG && !statusOf(store_->copyOf(id))) {
    throw Failure("bring back a file that the run did not remove or write", ENOENT);
  } else if (!linkFrom(store_->copyOf(id))) {
    must(::mknod(path.c_str(), file.type | S_IRUSR | S_IWUSR, state.special), "make it again");
  }
  return !hasUnknownNames(file);
}

bool Revival::linkToKnownName(const File& file, const std::string& path) const {
  const History& history = store_->history();
  return std::ranges::any_of(file.names, [&](Id name) {
    const std::optional<Spot>& spot = history[name].spot;
    if (!spot || history[name].hasLaterWork || history.isMade(name)) {
      return false;
    }
    const Place place(history, *spot);
    return place.status() && ::link(place.path().c_str(), path.c_str()) == 0;
  });
}

}  // namespace journal
