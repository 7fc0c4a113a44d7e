#include "revival.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "../failure.h"
#include "../place.h"
#include "survey.h"

namespace journal {

void Revival::bringBack(Id node, const std::string& path) {
  const History& history = store_->history();
  const Id id = history[node].file.value_or(0);
  const File& file = history.files()[id];
  const FileState state = file.state.value_or(FileState{});
  const auto linkFrom = [&](const std::string& kept) {
    return ::link(kept.c_str(), path.c_str()) == 0;
  };
  if (file.type == S_IFDIR) {
    must(::mkdir(path.c_str(), S_IRWXU), "make it again");
  } else if (linkToKnownName(file, path) || linkFrom(store_->linkTo(id)) ||
             linkToOtherName(file, path) || linkFrom(store_->copyOf(id))) {
    return;
  } else if (file.type == S_IFLNK) {
    must(::symlink(state.target.c_str(), path.c_str()), "make it again");
  } else if (file.type != S_IFREG || statusOf(store_->copyOf(id))) {
    must(::mknod(path.c_str(), file.type | S_IRUSR | S_IWUSR, state.special), "make it again");
  } else {
    throw Failure("bring back a file that the run did not remove or write", ENOENT);
  }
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

// A journal on another file system could keep no link, and the run may never have used the name.
bool Revival::linkToOtherName(const File& file, const std::string& path) {
  namespace fs = std::filesystem;
  const History& history = store_->history();
  const auto known =
      std::ranges::count_if(file.names, [&](Id name) { return !history.isMade(name); });
  if (!file.state || std::cmp_less_equal(file.state->links, known)) {
    return false;
  }
  if (!otherNames_) {
    otherNames_.emplace();
    std::error_code error;
    for (fs::recursive_directory_iterator each(
             history.startDirectory(), fs::directory_options::skip_permission_denied, error);
         each != fs::recursive_directory_iterator(); each.increment(error)) {
      Status status{};
      if (::lstat(each->path().c_str(), &status) == 0 &&
          history.fileWith(status.st_dev, status.st_ino) &&
          isOurTime(history, toNanoseconds(status.st_ctim))) {
        (*otherNames_)[{status.st_dev, status.st_ino}] = each->path();
      }
    }
  }
  const auto found = otherNames_->find({file.device, file.inode});
  const std::optional<Status> other =
      found != otherNames_->end() ? statusOf(found->second) : std::nullopt;
  return other && other->st_ino == file.inode &&
         toNanoseconds(other->st_mtim) == toNanoseconds(file.state->modified) &&
         ::link(found->second.c_str(), path.c_str()) == 0;
}

}  // namespace journal
