#include "recorder.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <ranges>

#include "contents.h"
#include "failure.h"

namespace journal {
namespace {

using chaperone::Descriptor;
using chaperone::FileFacts;

bool holds(const std::string& tree, const std::string& path) {
  return path.starts_with(tree) && (path.size() == tree.size() || path[tree.size()] == '/');
}

}  // namespace

// A step whose thread was killed has no result. The gate has let us in, so it is over.
void Recorder::prepare() {
  store_->settleStep();
  stepper_ = 0;
  newLink_.reset();
  store_->flush();
}

std::optional<Recorder::Found> Recorder::find(const std::string& path) {
  Found found{{kRoot, "."}, kRoot};
  for (std::size_t begin = 1; begin < path.size() && found.node;) {
    const std::size_t end = std::min(path.find('/', begin), path.size());
    found.spot = {*found.node, path.substr(begin, end - begin)};
    if (found.spot.name.empty() || found.spot.name == "." || found.spot.name == "..") {
      return std::nullopt;  // it comes after a part that is missing
    }
    begin = end + 1;
    found.node = history_->nodeAt(found.spot);
    if (found.node && begin < path.size()) {
      continue;
    }
    const std::optional<Status> status = Place(*history_, found.spot).status();
    if (!status && found.node && !history_->isMade(*found.node)) {
      store_->add(Record("gone", *found.node));
    }
    if (!status) {
      return begin < path.size() ? std::nullopt : std::optional(Found{found.spot});
    }
    found.node = found.node ? *found.node : addExisting(found.spot, *status);
    found.status = *status;
  }
  return found;
}

Id Recorder::addExisting(const Spot& spot, const Status& status) {
  const std::optional<Id> same = history_->fileWith(status.st_dev, status.st_ino);
  const std::optional<FileState> state = same ? history_->files()[*same].state : std::nullopt;
  if (history_->isInScratch(spot.directory)) {
    store_->add(Record("made", spot.directory, spot.name));
  } else if (same && !S_ISDIR(status.st_mode) &&
             (status.st_nlink > 1 || (state && state->links > 1))) {
    store_->add(Record("found", spot.directory, spot.name, *same));
  } else {
    store_->add(Record("found", spot.directory, spot.name, status.st_mode & S_IFMT, status.st_dev,
                       status.st_ino));
  }
  return history_->nodes().size() - 1;
}

void Recorder::saveState(Id node) {
  const Node& entry = (*history_)[node];
  if (!entry.file || !entry.spot || history_->files()[*entry.file].state) {
    return;
  }
  const Place place(*history_, *entry.spot);
  if (const std::optional<Status> status = place.status()) {
    Record record("state", *entry.file);
    FileState::read(place.path(), *status).addTo(record);
    store_->add(record);
  }
}

// The copy gets its name when it is whole.
void Recorder::saveCopy(Id file, const std::string& path) const {
  const std::string copy = store_->copyOf(file);
  if (history_->files()[file].type != S_IFREG || statusOf(copy)) {
    return;
  }
  store_->flush();
  const std::string part = copy + ".part";
  try {
    const Descriptor to(
        must(::open(part.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR),
             "copy it"));
    copyContents(openContents(path, O_RDONLY).get(), to.get());
    must(::rename(part.c_str(), copy.c_str()), "copy it");
    store_->add(Record("copied", file, ::lseek(to.get(), 0, SEEK_END)));
  } catch (const Failure&) {
    ::unlink(part.c_str());
    throw;
  }
}

void Recorder::beforeChange(const std::string& path, const FileFacts& facts, Part part) {
  prepare();
  std::optional<Id> file;
  std::optional<Place> place;
  if (facts.isUnlinked || facts.links == 0) {
    file = history_->fileWith(facts.device, facts.inode);
  } else if (const std::optional<Found> found = find(path); found && found->node) {
    if (*found->node != kRoot && found->status.st_ino != facts.inode) {
      throw Failure("tell which file that is", EBUSY);
    }
    saveState(*found->node);
    file = (*history_)[*found->node].file;
    place.emplace(*history_, found->spot);
  } else {
    throw Failure("find it", ENOENT);
  }
  if (!file || !history_->files()[*file].state) {
    return store_->flush();
  }
  if (!history_->files()[*file].isAltered) {
    store_->add(Record("altered", *file));
  }
  if (part == Part::Contents && (place || statusOf(store_->linkTo(*file)))) {
    saveCopy(*file, place ? place->path() : store_->linkTo(*file));
  }
  store_->flush();
}

void Recorder::make(int tid, const Spot& spot, std::optional<Id> file) {
  const std::optional<Id> earlier = history_->nodeAt(spot);
  if (!earlier || file) {
    saveState(spot.directory);
    store_->add(file ? Record("made", spot.directory, spot.name, *file)
                     : Record("made", spot.directory, spot.name));
  }
  making_[tid] = history_->nodeAt(spot).value_or(kRoot);
  store_->flush();
}

void Recorder::beforeMaking(int tid, const std::string& path) {
  prepare();
  const std::optional<Found> found = find(path);
  if (!found) {
    // Another thread could make the directory before the kernel looks.
    throw chaperone::ArgumentError(ENOENT, chaperone::ArgumentError::Blame::Program, path);
  }
  if (!found->node) {
    make(tid, found->spot, std::nullopt);
  }
}

void Recorder::beforeLinking(int tid, const std::string& from, const FileFacts& facts,
                             const std::string& to) {
  prepare();
  std::optional<Id> file;
  if (facts.isUnlinked || facts.links == 0) {
    file = history_->fileWith(facts.device, facts.inode);
    const std::optional<Status> kept = file ? statusOf(store_->linkTo(*file)) : std::nullopt;
    file = kept && kept->st_ino == facts.inode ? file : std::nullopt;
  } else if (const std::optional<Found> source = find(from); source && source->node) {
    file = (*history_)[*source->node].file;
  }
  if (const std::optional<Found> found = find(to); found && !found->node) {
    make(tid, found->spot, file);
  } else if (!found) {
    beforeMaking(tid, to);
  }
}

// A link costs nothing, and keeps the file one with any other names that it has.
void Recorder::saveForRemoval(const Found& found) {
  const Id node = found.node.value_or(kRoot);
  saveState(found.spot.directory);
  const std::optional<Id> file = (*history_)[node].file;
  if (!file || history_->isMade(node)) {
    return;
  }
  saveState(node);
  store_->flush();
  if (S_ISDIR(found.status.st_mode) ||
      (found.status.st_nlink == 1 && statusOf(store_->copyOf(*file)))) {
    return;
  }
  const Place place(*history_, found.spot);
  if (::link(place.path().c_str(), store_->linkTo(*file).c_str()) == 0) {
    newLink_ = file;
  } else if (errno != EEXIST) {
    saveCopy(*file, place.path());
  }
}

void Recorder::beforeRemoving(int tid, const std::string& path) {
  prepare();
  const std::optional<Found> found = find(path);
  if (!found || !found->node) {
    throw chaperone::ArgumentError(ENOENT, chaperone::ArgumentError::Blame::Program, path);
  }
  if (*found->node != kRoot) {
    saveForRemoval(*found);
    store_->add(Record("remove", *found->node, found->status.st_ino));
    stepper_ = tid;
  }
  store_->flush();
}

void Recorder::beforeRenaming(int tid, const std::string& from, const std::string& to, bool swaps) {
  prepare();
  const std::optional<Found> source = find(from);
  const std::optional<Found> target = find(to);
  if (!source || !source->node || !target || (swaps && !target->node)) {
    throw chaperone::ArgumentError(ENOENT, chaperone::ArgumentError::Blame::Program, from);
  }
  const bool isSameFile = target->node && source->status.st_ino == target->status.st_ino &&
                          source->status.st_dev == target->status.st_dev;
  if (isSameFile || from == "/" || to == "/" || holds(from, to) || holds(to, from)) {
    return store_->flush();  // the kernel does nothing, or refuses
  }
  // With this error, mv(1) copies and then removes, which we can record.
  const auto wouldBeClearedAway = [&](Id node, const Spot& spot) {
    return history_->isInScratch(spot.directory) &&
           !std::ranges::all_of(history_->subtree(node),
                                [&](Id id) { return history_->isMade(id); });
  };
  if (wouldBeClearedAway(*source->node, target->spot) ||
      (swaps && target->node && wouldBeClearedAway(*target->node, source->spot))) {
    throw chaperone::ArgumentError(EXDEV, chaperone::ArgumentError::Blame::Program, to);
  }
  saveState(source->spot.directory);
  saveState(target->spot.directory);
  if (target->node && !swaps) {
    saveForRemoval(*target);
  }
  store_->add(Record(swaps ? "swap" : "move", *source->node, source->status.st_ino,
                     target->spot.directory, target->spot.name));
  stepper_ = tid;
  store_->flush();
}

void Recorder::after(int tid, bool hasSucceeded) try {
  if (stepper_ == tid && history_->step()) {
    store_->add(Record(hasSucceeded ? "done" : "failed"));
  }
  if (stepper_ == tid && newLink_ && !hasSucceeded) {
    ::unlink(store_->linkTo(*newLink_).c_str());
  }
  stepper_ = stepper_ == tid ? 0 : stepper_;
  // Else a file that somebody else makes there would count as the run's.
  if (const auto made = making_.extract(tid); made && !hasSucceeded && !history_->step()) {
    const std::optional<Spot> spot = (*history_)[made.mapped()].spot;
    if (spot && std::ranges::count(std::views::values(making_), made.mapped()) == 0 &&
        !Place(*history_, *spot).status()) {
      store_->add(Record("unmade", made.mapped()));
    }
  }
  store_->flush();
} catch (const Failure&) {
  return;  // no further change goes ahead until the log has caught up
}

void Recorder::addScratch(const std::string& path) {
  if (const std::optional<Found> found = find(path); found && found->node) {
    store_->add(Record("scratch", found->spot.directory, found->spot.name));
  }
}

void Recorder::dropUnchanged() {
  store_->settleStep();
  for (Id id = 0; id < history_->files().size(); ++id) {
    const File& file = history_->files()[id];
    const auto isPresent = [&](Id node) { return (*history_)[node].spot.has_value(); };
    if (!file.isAltered || !file.state || file.type == S_IFDIR ||
        !std::ranges::all_of(file.names, isPresent)) {
      continue;
    }
    try {
      const Place place(*history_, (*history_)[file.names.front()].spot.value_or(Spot{}));
      const std::optional<Status> status = place.status();
      if (status && FileState::read(place.path(), *status).differencesFrom(*file.state).empty() &&
          (!statusOf(store_->copyOf(id)) || haveSameContents(place.path(), store_->copyOf(id)))) {
        store_->add(Record("restored", id));
        store_->flush();
        store_->dropContents(id);
      }
    } catch (const Failure&) {
      continue;  // it stays on the record
    }
  }
}

}  // namespace journal
