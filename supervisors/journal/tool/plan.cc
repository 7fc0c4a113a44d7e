#include "plan.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "../place.h"

namespace journal {
namespace {

namespace fs = std::filesystem;

// The file itself may be a link, or gone.
std::string resolved(const std::string& name) {
  fs::path path = fs::absolute(name).lexically_normal();
  path = path.has_filename() ? path : path.parent_path();
  return fs::weakly_canonical(path.parent_path()) / path.filename();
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
  for (Id node = 0; node < fates_.size() && !isForced; ++node) {
    if (chosen_[node]) {
      findLaterWork(node);
    }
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
  if (entry.spot && fates_[node] == Fate::Missing) {
    if (!isMade) {
      leave(node, history_->pathOf(*entry.spot), "it has been removed or renamed since the run");
    }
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
