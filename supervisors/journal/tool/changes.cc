#include "changes.h"

#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "../contents.h"
#include "../failure.h"
#include "../place.h"
#include "diff.h"
#include "survey.h"

namespace journal {
namespace {

// A file before the run, a file after it, or both.
struct Change {
  std::optional<Id> before;
  std::optional<Id> after;
};

class Lister {
 public:
  Lister(const Store& store, bool withDiffs)
      : store_(&store), history_(&store.history()), withDiffs_(withDiffs) {}

  // False if there is none.
  bool list() {
    bool hasAny = false;
    for (const auto& [path, change] : collect()) {
      try {
        hasAny |= show(path, change);
      } catch (const Failure& failure) {
        fmt::print("{:<8} {} ({})\n", change.before ? "changed" : "made", shown(path),
                   failure.what());
        hasAny = true;
      }
    }
    return hasAny;
  }

 private:
  [[nodiscard]] Place placeOf(Id node) const {
    return {*history_, (*history_)[node].spot.value_or(Spot{kRoot, "."})};
  }

  // To its user, a file that was replaced by a new one has changed.
  [[nodiscard]] std::multimap<std::string, Change> collect() const {
    std::multimap<std::string, Change> changes;
    for (Id node = 0; node < history_->nodes().size(); ++node) {
      if (history_->isChanged(node) && !history_->isMade(node)) {
        const std::optional<Spot>& spot = (*history_)[node].spot;
        const bool isInPlace = spot && spot == (*history_)[node].home;
        changes.emplace(isInPlace ? history_->pathOf(*spot) : history_->homePathOf(node),
                        Change{node, spot ? std::optional(node) : std::nullopt});
      }
    }
    for (const Id node : history_->subtree(kRoot)) {
      if (const std::optional<Spot>& spot = (*history_)[node].spot;
          spot && history_->isMade(node)) {
        const std::string path = history_->pathOf(*spot);
        if (const auto old = changes.find(path); old != changes.end() && !old->second.after) {
          old->second.after = node;
        } else {
          changes.emplace(path, Change{std::nullopt, node});
        }
      }
    }
    return changes;
  }

  // Where the contents from before the run are; "" if the file still has them, or is no regular
  // one.
  [[nodiscard]] std::string savedContents(std::optional<Id> node) const {
    const std::optional<Id> file = node ? (*history_)[*node].file : std::nullopt;
    if (!file || history_->files()[*file].type != S_IFREG) {
      return {};
    }
    for (std::string path : {store_->copyOf(*file), store_->linkTo(*file)}) {
      if (statusOf(path)) {
        return path;
      }
    }
    return {};
  }

  // In words; "" if there is none.
  [[nodiscard]] std::string differences(const Change& change, const Place& place,
                                        const Status& status) const {
    const File* file = change.before ? history_->fileOf(*change.before) : nullptr;
    if (file == nullptr || !file->state) {
      return {};
    }
    if (file->type != (status.st_mode & S_IFMT)) {
      return "type";
    }
    // To lend ourselves the right would change the file, and so make it look like later work.
    if (S_ISREG(status.st_mode) && ::access(place.path().c_str(), R_OK) != 0) {
      return "unreadable";
    }
    const std::string saved = savedContents(change.before);
    const bool hasNewContents = !saved.empty() && !haveSameContents(saved, place.path());
    FileState now = FileState::read(place.path(), status);
    now.modified = hasNewContents || S_ISDIR(status.st_mode) ? file->state->modified : now.modified;
    const std::string others = now.differencesFrom(*file->state);
    return hasNewContents ? "contents" + (others.empty() ? "" : ", " + others) : others;
  }

  bool show(const std::string& path, const Change& change) {
    const Place place = placeOf(change.after.value_or(kRoot));
    const std::optional<Status> status = change.after ? place.status() : std::nullopt;
    const mode_t type =
        change.before ? history_->fileOf(*change.before)->type : status.value_or(Status{}).st_mode;
    std::string remarks = status ? differences(change, place, *status) : "";
    std::string newPath = path;
    const char* verb = change.after ? "made" : "removed";
    if (change.before && change.after) {
      const Node& node = (*history_)[*change.after];
      const bool isRenamed = change.before == change.after && node.spot != node.home;
      verb = isRenamed ? "renamed" : "changed";
      newPath = isRenamed ? history_->pathOf(node.spot.value_or(Spot{})) : path;
    }
    if (change.before && hasLostContents(*store_, *change.before)) {
      remarks = "the journal has lost its contents";
    }
    if (change.before && status && remarks.empty() && newPath == path) {
      return false;
    }
    if (change.after && fateOf(*store_, *change.after) >= Fate::Changed) {
      remarks +=
          (remarks.empty() ? "" : "; ") + std::string(status ? "changed since" : "gone since");
    }
    const char* mark = S_ISDIR(type) && path != "/" ? "/" : "";
    fmt::print("{:<8} {}{}{}{}\n", verb, shown(path), mark,
               newPath != path ? " -> " + shown(newPath) + mark : "",
               remarks.empty() ? "" : " (" + remarks + ")");
    const std::string saved = savedContents(change.before);
    const bool isRegular = status && S_ISREG(status->st_mode);
    if (withDiffs_ && (!saved.empty() || (isRegular && change.before != change.after))) {
      if (isRegular && ::access(place.path().c_str(), R_OK) != 0) {
        return true;
      }
      printDiff(saved, shown(path), isRegular ? place.path() : "", shown(newPath));
    }
    return true;
  }

  const Store* store_;
  const History* history_;
  bool withDiffs_;
};

}  // namespace

void showChanges(const std::string& directory, bool withDiffs) {
  const Store store(directory, Store::Purpose::Look);
  if (!Lister(store, withDiffs).list()) {
    fmt::print(stderr, "chaperone: the journal has no changes\n");
  }
}

}  // namespace journal
