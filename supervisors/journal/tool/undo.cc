// An undo puts its own steps on the record, so that another can go on wherever it is killed.

#include "undo.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <ranges>
#include <set>

#include "../contents.h"
#include "../failure.h"
#include "../place.h"
#include "plan.h"
#include "revival.h"
#include "runtime/base/progress.h"

namespace journal {
namespace {

class Undo {
 public:
  Undo(Store& store, bool isForced)
      : store_(&store),
        history_(&store.history()),
        isForced_(isForced),
        progress_("undoing", kRounds * history_->nodes().size()) {}

  bool run(const std::vector<std::string>& paths) {
    store_->beginPeriod("");
    try {
      const Plan plan(*store_, survey(), paths, isForced_);
      for (const auto& [path, reason] : plan.leftAlone()) {
        complain(fmt::format("left {} alone: {}", shown(path), reason));
      }
      carryOut(plan);
      if (!plan.leftAlone().empty() && !isForced_) {
        complain("--force would undo all that it can, and destroy that later work");
      }
    } catch (const chaperone::Error&) {
      finish();
      throw;
    }
    finish();
    return isWhole_;
  }

 private:
  static constexpr std::uint64_t kRounds = 4;

  [[nodiscard]] Place placeOf(Id node) const {
    return {*history_, (*history_)[node].spot.value_or(Spot{kRoot, "."})};
  }

  void complain(const std::string& message) {
    progress_.erase();
    fmt::print(stderr, "chaperone: {}\n", message);
    isWhole_ = false;
  }

  // One file's trouble is no reason to leave the others.
  template <class Work>
  void attempt(Id node, Work work) {
    try {
      work();
    } catch (const Failure& failure) {
      store_->settleStep();
      const std::optional<Spot>& spot = (*history_)[node].spot;
      complain(fmt::format("{}: {}",
                           shown(spot ? history_->pathOf(*spot) : history_->homePathOf(node)),
                           failure.what()));
    }
    progress_.show(++done_);
  }

  // Later work goes on the record first, since what we do to other files can change a file's time.
  std::vector<Fate> survey() {
    std::vector<Fate> fates(history_->nodes().size());
    std::vector<Id> order = history_->subtree(kRoot);
    for (Id node = 0; node < fates.size(); ++node) {
      if (!(*history_)[node].spot && history_->isChanged(node)) {
        order.push_back(node);
      }
    }
    for (const Id node : order) {
      fates[node] = Fate::Changed;
      attempt(node, [&] {
        fates[node] = fateOf(*store_, node);
        if (fates[node] == Fate::Changed && history_->isChanged(node)) {
          store_->add(Record("later", node, 1));
        }
        openUp(node);
      });
    }
    store_->flush();
    return fates;
  }

  // A command may leave directories that not even their owner can change, as Go does.
  void openUp(Id node) {
    const Node& entry = (*history_)[node];
    const File* file = history_->fileOf(node);
    if (!entry.spot || ::geteuid() == 0 || (file != nullptr && file->type != S_IFDIR)) {
      return;
    }
    const Place place = placeOf(node);
    const std::optional<Status> status = place.status();
    const bool isUsed = file == nullptr || file->state || history_->isChanged(node);
    if (!isUsed || !status || !S_ISDIR(status->st_mode) || status->st_uid != ::geteuid() ||
        (status->st_mode & S_IRWXU) == S_IRWXU) {
      return;
    }
    if (file != nullptr && !file->state) {
      Record record("state", *entry.file);
      FileState::read(place.path(), *status).addTo(record);
      store_->add(record);
    }
    if (file != nullptr && !file->isAltered) {
      store_->add(Record("altered", *entry.file));
    }
    store_->flush();
    opened_.emplace_back(node, status->st_mode & ALLPERMS);
    must(setMode(place.path(), (status->st_mode & ALLPERMS) | S_IRWXU), "open it up");
  }

  void carryOut(const Plan& plan) {
    const Revival revival(*store_);
    for (const Id node : history_->subtree(kRoot)) {
      if (plan.takes(node) && plan.fate(node) >= Fate::Changed && history_->isChanged(node)) {
        attempt(node, [&] { overrule(node); });
      }
    }
    removeMade(plan);
    for (Id node = 0; node < history_->nodes().size(); ++node) {
      const Node& entry = (*history_)[node];
      if (plan.takes(node) && entry.home && entry.spot != entry.home && history_->isChanged(node)) {
        attempt(node, [&] { bringHome(node, *entry.home, revival); });
      }
    }
    removeMade(plan);
    const std::vector<Id> order = history_->subtree(kRoot);
    for (const Id node : std::views::reverse(order)) {
      const File* file = history_->fileOf(node);
      if (plan.takes(node) && !history_->isMade(node) && file->state &&
          (file->isAltered || file->entryChanges > 0)) {
        attempt(node, [&] { restore(node, plan.fate(node) == Fate::AsLeft || isForced_); });
      }
    }
  }

  // For one that is missing, or is forced. A file that has taken its place may be another's link,
  // and is not written to.
  void overrule(Id node) {
    const Node& entry = (*history_)[node];
    const File* file = history_->fileOf(node);
    if (!entry.spot) {
      return;
    }
    const Place place = placeOf(node);
    const std::optional<Status> status = place.status();
    const bool isOther = status && entry.file && entry.home &&
                         ((status->st_mode & S_IFMT) != file->type ||
                          (status->st_ino != file->inode && statusOf(store_->copyOf(*entry.file))));
    if (isOther && !file->state) {
      throw Failure("tell what was there", ENOENT);
    }
    if (isOther) {
      destroy(place);
    }
    store_->add(!status || isOther ? Record("gone", node) : Record("later", node, 0));
  }

  static void destroy(const Place& place) {
    std::error_code error;
    std::filesystem::remove_all(place.path(), error);
    if (error) {
      throw Failure("remove it", error.value());
    }
  }

  // A directory stays for now if it holds a file that has yet to go home.
  void removeMade(const Plan& plan) {
    const std::vector<Id> order = history_->subtree(kRoot);
    for (const Id node : std::views::reverse(order)) {
      if (!plan.takes(node) || !history_->isMade(node) || !(*history_)[node].children.empty() ||
          !tried_.insert(node).second) {
        continue;
      }
      attempt(node, [&] {
        const Place place = placeOf(node);
        if (isForced_) {
          destroy(place);
        } else if (::remove(place.path().c_str()) != 0 && errno != ENOENT) {
          throw Failure("remove it");
        }
        store_->add(Record("gone", node));
      });
    }
  }

  void move(Id node, const Spot& target) {
    const Place from = placeOf(node);
    const Place to(*history_, target);
    if (to.status()) {
      throw Failure("move it back", EEXIST);
    }
    store_->add(Record("move", node, from.status().value_or(Status{}).st_ino, target.directory,
                       target.name));
    store_->flush();
    must(::rename(from.path().c_str(), to.path().c_str()), "move it back");
    store_->add(Record("done"));
  }

  void bringHome(Id node, const Spot& home, const Revival& revival) {
    if (!(*history_)[home.directory].spot || history_->liesIn(home.directory, node)) {
      throw Failure("put it back before its directory", ENOENT);
    }
    const Place place(*history_, home);
    if (const std::optional<Id> occupant = history_->nodeAt(home)) {
      move(*occupant, {home.directory, fmt::format(".chaperone-undo-{}-{}", *occupant, node)});
    } else if (isForced_) {
      destroy(place);
    }
    if ((*history_)[node].spot) {
      return move(node, home);
    }
    if (place.status()) {
      throw Failure("bring it back", EEXIST);
    }
    // Work that was done through another of its names stays, unless the run's is mixed with it.
    const bool isAsSaved = !(*history_)[node].hasLaterWork || isForced_;
    const bool wasAltered = history_->fileOf(node)->isAltered;
    store_->add(Record("revive", node));
    store_->flush();
    const bool isJoined = revival.bringBack(node, place.path());
    store_->add(Record("done"));
    if (!isJoined) {
      complain(fmt::format(
          "{} is back as a copy: its other hard links were not found, and are as the run left them",
          shown(history_->pathOf(home))));
    }
    if (!isAsSaved && wasAltered) {
      return complain(
          fmt::format("left the contents of {} alone: it has changed since the run, "
                      "under another name",
                      shown(history_->pathOf(home))));
    }
    store_->add(Record("later", node, 0));
    if (!isAsSaved) {
      store_->add(Record("restored", (*history_)[node].file.value_or(0)));
    }
  }

  void restore(Id node, bool withTimes) {
    const Id id = (*history_)[node].file.value_or(0);
    const File& file = history_->files()[id];
    if (!isForced_ && std::ranges::any_of(file.names, [&](Id name) {
          return (*history_)[name].hasLaterWork && (*history_)[name].spot &&
                 placeOf(name).status().value_or(Status{}).st_ino ==
                     placeOf(node).status().value_or(Status{}).st_ino;
        })) {
      return;
    }
    const Place place = placeOf(node);
    const std::string copy = store_->copyOf(id);
    if (statusOf(copy) && !haveSameContents(copy, place.path())) {
      const chaperone::Descriptor contents = openContents(place.path(), O_WRONLY);
      must(::ftruncate(contents.get(), 0), "write it");
      copyContents(openContents(copy, O_RDONLY).get(), contents.get());
    }
    file.state.value_or(FileState{}).imposeOn(place.path(), withTimes || file.type != S_IFDIR);
    closed_.insert(node);
    store_->add(Record("restored", id));
    store_->flush();
    if (std::ranges::all_of(file.names, [&](Id name) {
          return history_->isMade(name) || (*history_)[name].spot;
        })) {
      store_->dropContents(id);
    }
  }

  void finish() {
    for (const auto& [node, mode] : std::views::reverse(opened_)) {
      if ((*history_)[node].spot && !closed_.contains(node)) {
        setMode(placeOf(node).path(), mode);
      }
    }
    history_->hasChanges() ? store_->endPeriod() : store_->clear();
  }

  Store* store_;
  const History* history_;
  bool isForced_;
  chaperone::Progress progress_;
  std::uint64_t done_ = 0;
  std::vector<std::pair<Id, mode_t>> opened_;  // parents first
  std::set<Id> closed_;
  std::set<Id> tried_;
  bool isWhole_ = true;
};

}  // namespace

bool undo(const std::string& directory, const std::vector<std::string>& paths, bool isForced) {
  Store store(directory, Store::Purpose::Undo);
  if (store.history().periods().empty()) {
    fmt::print(stderr, "chaperone: there is nothing to undo\n");
    return true;
  }
  return Undo(store, isForced).run(paths);
}

}  // namespace journal
