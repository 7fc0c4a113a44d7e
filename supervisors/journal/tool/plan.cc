#include "plan.h"

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <ranges>
#include <set>

#include "../place.h"

namespace journal {
namespace {

namespace fs = std::filesystem;

// The file itself may be a link, or gone.
std::string resolved(const std::string& name) {
  if (name.empty()) {
    throw chaperone::Error("a path is empty");
  }
  fs::path path = fs::absolute(name).lexically_normal();
  path = path.has_filename() ? path : path.parent_path();
  return fs::weakly_canonical(path.parent_path()) / path.filename();
}

bool isLater(const History& history, const Spot& spot) {
  const std::optional<Status> status = Place(history, spot).status();
  return status && !isOurTime(history, toNanoseconds(status->st_ctim));
}

// Each commit adds to a directory in `objects`, whichever other files it changes.
bool hasNewObjects(const History& history, const std::string& repository) {
  std::error_code error;
  return std::ranges::any_of(fs::directory_iterator(repository + "/objects", error),
                             [&](const auto& entry) {
                               const std::optional<Status> status = statusOf(entry.path());
                               return status && !isOurTime(history, toNanoseconds(status->st_ctim));
                             });
}

}  // namespace

Plan::Plan(const Store& store, std::vector<Fate> fates, const std::vector<std::string>& paths,
           bool isForced)
    : history_(&store.history()),
      fates_(std::move(fates)),
      chosen_(fates_.size(), paths.empty()),
      stuck_(fates_.size()) {
  for (const std::string& path : paths) {
    choose(path);
  }
  while (chooseWhatIsInTheWay()) {
  }
  for (Id node = 0; node < fates_.size(); ++node) {
    findLosses(store, node, isForced);
  }
  for (Id node = 0; node < fates_.size() && !isForced; ++node) {
    if (takes(node)) {
      findLaterWork(node);
    }
  }
  for (Id node = 0; node < fates_.size() && !isForced; ++node) {
    keepTogether(node);
  }
  while (spreadObstacles()) {
  }
}

bool Plan::isAway(Id node) const {
  return !history_->isMade(node) && history_->isChanged(node) &&
         (*history_)[node].spot != (*history_)[node].home;
}

void Plan::choose(const std::string& path) {
  const std::string top = resolved(path);
  const auto fits = [&](const std::string& name) {
    return top == "/" || (name + "/").starts_with(top + "/");
  };
  bool hasChanges = false;
  for (Id node = 0; node < fates_.size(); ++node) {
    const std::optional<Spot>& spot = (*history_)[node].spot;
    if ((spot && fits(history_->pathOf(*spot))) ||
        (!history_->isMade(node) && fits(history_->homePathOf(node)))) {
      chosen_[node] = true;
      hasChanges |= history_->isChanged(node);
    }
  }
  if (!hasChanges) {
    throw chaperone::Error("the journal has no change to " + path + "; see 'chaperone changes'");
  }
}

bool Plan::chooseWhatIsInTheWay() {
  bool hasGrown = false;
  const auto add = [&](Id node) {
    hasGrown |= !chosen_[node];
    chosen_[node] = true;
  };
  for (Id node = 0; node < fates_.size(); ++node) {
    const Node& entry = (*history_)[node];
    if (chosen_[node] && history_->isMade(node)) {
      std::ranges::for_each(std::views::values(entry.children), add);
    } else if (chosen_[node] && isAway(node) && entry.home) {
      if (!(*history_)[entry.home->directory].spot) {
        add(entry.home->directory);
      }
      add(history_->nodeAt(*entry.home).value_or(node));
    }
  }
  return hasGrown;
}

void Plan::leave(Id node, const std::string& path, const char* reason) {
  stuck_[node] = true;
  leftAlone_.try_emplace(path, reason);
}

// All that it holds stays as it is too.
void Plan::keep(Id top, const std::string& path, const char* reason) {
  const std::vector<Id> present = history_->subtree(top);
  std::set<Id> within(present.begin(), present.end());
  const File* file = history_->fileOf(top);
  for (Id node = top; node < fates_.size() && file != nullptr && file->type == S_IFDIR; ++node) {
    const std::optional<Spot>& home = (*history_)[node].home;
    if (node != kRoot && home && !(*history_)[node].spot && within.contains(home->directory)) {
      within.insert(node);
    }
  }
  for (const Id node : within) {
    if (takes(node) && history_->isChanged(node)) {
      leftAlone_.try_emplace(path, reason);
    }
    stuck_[node] = true;
  }
}

// Not even force brings back what the journal does not have.
void Plan::findLosses(const Store& store, Id node, bool isForced) {
  const std::optional<Spot>& spot = (*history_)[node].spot;
  if (stuck_[node] || history_->isMade(node)) {
    return;
  }
  if (chosen_[node] && hasLostContents(store, node)) {
    leave(node, history_->homePathOf(node), "the journal is damaged, and has lost its contents");
  } else if (spot && fates_[node] == Fate::Missing) {
    const File& file = *history_->fileOf(node);
    const bool canComeBack = file.state && (file.type != S_IFREG || file.copySize);
    if (!isForced || !canComeBack) {
      keep(node, history_->pathOf(*spot), "it has been removed or renamed since the run");
    }
  }
}

// Later work in a repository or a database rests on files that it has not changed.
void Plan::keepTogether(Id node) {
  constexpr std::array kStores{".git", ".hg", ".svn", ".jj"};
  constexpr std::array kCompanions{"-wal", "-journal"};
  const std::optional<Spot>& spot = (*history_)[node].spot;
  if (!spot || fates_[node] == Fate::Missing) {
    return;
  }
  if (std::ranges::count(kStores, spot->name) > 0) {
    const bool hasStuckPart = std::ranges::any_of(history_->subtree(node), [&](Id part) {
      return stuck_[part] && history_->isChanged(part);
    });
    if (hasStuckPart || hasNewObjects(*history_, Place(*history_, *spot).path())) {
      const std::string path = history_->pathOf(*spot);
      std::erase_if(leftAlone_,
                    [&](const auto& each) { return each.first.starts_with(path + "/"); });
      leftAlone_[path] = "it holds later work, which may rest on the run's";
      keep(node, path, "");
    }
  }
  for (const char* ending : kCompanions) {
    const Spot other{spot->directory, spot->name + ending};
    const std::optional<Id> companion = history_->nodeAt(other);
    if (!history_->isChanged(node) || other.name.size() > NAME_MAX) {
      return;
    }
    if (companion ? stuck_[*companion] || stuck_[node] : isLater(*history_, other)) {
      keep(node, history_->pathOf(*spot), "it belongs with a file that has changed since the run");
      keep(companion.value_or(node), history_->pathOf(other),
           "it belongs with a file that has changed since the run");
    }
  }
}

void Plan::findLaterWork(Id node) {
  const Node& entry = (*history_)[node];
  const bool isMade = history_->isMade(node);
  if (entry.spot && !history_->isChanged(node)) {
    stuck_[node] = fates_[node] >= Fate::Changed;
    return;
  }
  if (entry.spot && fates_[node] == Fate::Changed) {
    return leave(node, history_->pathOf(*entry.spot), "it has changed since the run");
  }
  if (fates_[node] == Fate::Missing) {
    return;
  }
  if (entry.spot && isMade) {
    const Place place(*history_, *entry.spot);
    std::error_code error;
    for (const fs::directory_entry& inner : S_ISDIR(place.status().value_or(Status{}).st_mode)
                                                ? fs::directory_iterator(place.path(), error)
                                                : fs::directory_iterator()) {
      if (const std::string name = inner.path().filename(); !entry.children.contains(name)) {
        leave(node, history_->pathOf({node, name}), "the run did not make it");
      }
    }
  }
  if (entry.home && isAway(node) && (*history_)[entry.home->directory].spot &&
      !history_->nodeAt(*entry.home) && Place(*history_, *entry.home).status()) {
    leave(node, history_->pathOf(*entry.home), "it has been made anew since the run");
  }
}

bool Plan::spreadObstacles() {
  bool hasSpread = false;
  const auto stays = [&](Id node) {
    return fates_[node] != Fate::Missing &&
           (stuck_[node] || !(history_->isMade(node) || isAway(node)));
  };
  for (Id node = fates_.size(); node-- > 0;) {
    const Node& entry = (*history_)[node];
    // It may be all that is left of the file that cannot come back.
    if (const Id heir = entry.home ? history_->nodeAt(*entry.home).value_or(node) : node;
        stuck_[node] && heir != node && history_->isMade(heir) && takes(heir)) {
      keep(heir, history_->homePathOf(node), "what was there before cannot come back");
      hasSpread = true;
    }
    if (!takes(node)) {
      continue;
    }
    if (history_->isMade(node)) {
      stuck_[node] = std::ranges::any_of(std::views::values(entry.children), stays);
    } else if (entry.home && isAway(node)) {
      const Id directory = entry.home->directory;
      const std::optional<Id> occupant = history_->nodeAt(*entry.home);
      const bool hasNoDirectory = (*history_)[directory].spot
                                      ? stuck_[directory] && fates_[directory] == Fate::Missing
                                      : stuck_[directory] || !history_->isChanged(directory);
      if (hasNoDirectory || (occupant && stays(*occupant))) {
        leave(node, history_->homePathOf(node),
              hasNoDirectory ? "its directory is gone" : "later work is in its place");
      }
    }
    hasSpread |= stuck_[node];
  }
  return hasSpread;
}

}  // namespace journal
