#include "survey.h"

#include <algorithm>
#include <filesystem>

#include "../place.h"
#include "chaperone/text.h"

namespace journal {
namespace {

bool covers(const Period& period, Nanoseconds time) {
  return period.end && period.start <= time && time <= *period.end;
}

}  // namespace

bool isOurTime(const History& history, Nanoseconds time) {
  return std::ranges::any_of(history.periods(),
                             [&](const Period& period) { return covers(period, time); });
}

bool hasLostContents(const Store& store, Id node) {
  const History& history = store.history();
  const std::optional<Id> id = history[node].file;
  if (!id || history.isMade(node) || history.files()[*id].type != S_IFREG ||
      !history.isChanged(node)) {
    return false;
  }
  const File& file = history.files()[*id];
  const std::optional<Status> copy = statusOf(store.copyOf(*id));
  if (file.copySize) {
    return !copy || copy->st_size != *file.copySize;
  }
  const auto isThere = [&](Id name) { return history[name].spot && !history.isMade(name); };
  return !copy && !statusOf(store.linkTo(*id)) && std::ranges::none_of(file.names, isThere);
}

// A seal is exact. Where a kill has left none, or an outdated one, the file's time must tell.
Fate fateOf(const Store& store, Id node) {
  const History& history = store.history();
  const Node& entry = history[node];
  const Place place(history, entry.spot.value_or(Spot{kRoot, "."}));
  const std::string link = store.linkTo(entry.file.value_or(0));
  const std::optional<Status> status = entry.spot ? place.status() : statusOf(link);
  if (!status) {
    return entry.spot ? Fate::Missing : Fate::AsLeft;
  }
  const File* file = history.fileOf(node);
  if (entry.hasLaterWork || (file != nullptr && (status->st_mode & S_IFMT) != file->type)) {
    return Fate::Changed;
  }
  const Nanoseconds time = toNanoseconds(status->st_ctim);
  const bool isDirectory = S_ISDIR(status->st_mode);
  const auto wasCutThen = [&](const Period& period) {
    return !period.isSealed && covers(period, time);
  };
  if (entry.seal ? std::ranges::any_of(history.periods(), wasCutThen) : isOurTime(history, time)) {
    return Fate::AsLeft;
  }
  if (!entry.seal) {
    return isDirectory ? Fate::HasNewEntries : Fate::Changed;
  }
  if (entry.seal->inode != status->st_ino ||
      entry.seal->digest != digestOf(entry.spot ? place.path() : link, *status)) {
    return Fate::Changed;
  }
  if (entry.seal->changed == time) {
    return Fate::AsLeft;
  }
  return isDirectory ? Fate::HasNewEntries : Fate::Changed;
}

std::string shown(const std::string& path) {
  static const std::string kHere = [] {
    std::error_code error;
    return std::filesystem::current_path(error).string() + "/";
  }();
  if (path + "/" == kHere) {
    return ".";
  }
  return chaperone::printable(
      kHere.size() > 2 && path.starts_with(kHere) ? path.substr(kHere.size()) : path);
}

}  // namespace journal
