#include "history.h"

#include <algorithm>
#include <ranges>

namespace journal {
namespace {

void require(bool holds, const char* otherwise) {
  if (!holds) {
    throw chaperone::Error(otherwise);
  }
}

template <class T>
Id idIn(const Record& record, std::size_t field, const std::deque<T>& all) {
  const Id id = record.number<Id>(field);
  require(id < all.size(), "it refers to nothing");
  return id;
}

std::string joined(const std::vector<std::string>& names) {
  std::string path;
  for (const std::string& name : names) {
    path.append("/").append(name);
  }
  return path.empty() ? "/" : path;
}

}  // namespace

History::History() {
  nodes_.push_back({.spot = Spot{kRoot, "."}, .home = Spot{kRoot, "."}, .file = 0});
  files_.push_back({.type = S_IFDIR, .names = {kRoot}});
}

void History::apply(const Record& record) {
  const std::string& word = record.word();
  if (word == "done" || word == "failed") {
    require(step_.has_value(), "no step is under way");
    if (const std::optional<Step> step = std::exchange(step_, {}); step && word == "done") {
      finish(*step);
    }
    return;
  }
  require(!step_, "a step is still under way");
  if (word == "state") {
    files_[idIn(record, 1, files_)].state = FileState::parse(record, 2);
  } else if (word == "altered" || word == "restored") {
    File& file = files_[idIn(record, 1, files_)];
    require(file.state.has_value(), "the file has no state");
    file.isAltered = word == "altered";
    if (!file.isAltered) {
      file.entryChanges = 0;
      file.copySize.reset();
    }
  } else if (word == "copied") {
    files_[idIn(record, 1, files_)].copySize = record.number<off_t>(2);
  } else if (word == "seal") {
    nodes_[idIn(record, 1, nodes_)].seal = {record.number<Nanoseconds>(2),
                                            record.number<std::uint64_t>(3),
                                            record.number<std::uint64_t>(4)};
  } else if (word == "later") {
    nodes_[idIn(record, 1, nodes_)].hasLaterWork = record.number<int>(2) != 0;
  } else if (word == "start" || word == "end" || word == "cut") {
    applyToPeriods(record);
  } else {
    applyToNames(record);
  }
}

void History::applyToPeriods(const Record& record) {
  if (record.word() == "start") {
    startDirectory_ = periods_.empty() ? record.text(2) : startDirectory_;
    periods_.push_back({record.number<Nanoseconds>(1)});
    return;
  }
  require(!periods_.empty(), "nothing has started");
  periods_.back().end = record.number<Nanoseconds>(1);
  periods_.back().isSealed = record.word() == "end";
}

void History::applyToNames(const Record& record) {
  const std::string& word = record.word();
  if (word == "found" || word == "made" || word == "scratch") {
    addNode(record);
  } else if (word == "gone" || word == "unmade") {
    const Id node = presentNodeIn(record);
    countChange(nodes_[node].spot.value_or(Spot{}).directory, word == "gone" ? 0 : -1);
    lose(node);
  } else if (word == "remove") {
    step_ = {Step::Kind::Remove, presentNodeIn(record), record.number<std::uint64_t>(2)};
  } else if (word == "move" || word == "swap") {
    const Step step{word == "move" ? Step::Kind::Move : Step::Kind::Swap, presentNodeIn(record),
                    record.number<std::uint64_t>(2), spotIn(record, 3)};
    const std::optional<Id> other = nodeAt(step.target);
    require(!liesIn(step.target.directory, step.node) && !(other && liesIn(step.node, *other)),
            "a directory would hold itself");
    require(other || word == "move", "there is nothing to swap with");
    step_ = step;
  } else {
    require(word == "revive", "its word is unknown");
    const Id node = idIn(record, 1, nodes_);
    const std::optional<Spot>& home = nodes_[node].home;
    require(home && !nodes_[node].spot && nodes_[home->directory].spot && fileOf(node)->state,
            "it cannot come back");
    step_ = {Step::Kind::Revive, node, 0, home.value_or(Spot{})};
  }
}

void History::addNode(const Record& record) {
  const Id id = nodes_.size();
  const Spot spot = spotIn(record, 1);
  Node node{.isScratch = record.word() == "scratch"};
  if (record.word() == "found" && record.size() > 4) {
    const File file{record.number<mode_t>(3), record.number<std::uint64_t>(4),
                    record.number<std::uint64_t>(5)};
    node.file = byInode_[{file.device, file.inode}] = files_.size();
    files_.push_back(file);
  } else if (record.word() == "found" || record.size() > 3) {
    node.file = idIn(record, 3, files_);
  }
  if (node.file) {
    files_[*node.file].names.push_back(id);
  }
  if (record.word() == "found") {
    node.home = spot;
  }
  nodes_.push_back(std::move(node));
  attach(id, spot);
  countChange(spot.directory, record.word() == "made" ? 1 : 0);
}

void History::finish(const Step& step) {
  Node& node = nodes_[step.node];
  countChange(node.spot.value_or(step.target).directory, 1);
  if (step.kind == Step::Kind::Remove) {
    lose(step.node);
    return;
  }
  countChange(step.target.directory, 1);
  if (step.kind == Step::Kind::Revive) {
    files_[node.file.value_or(0)].isAltered = true;
    node.seal.reset();
  } else if (const Spot left = detach(step.node); step.kind == Step::Kind::Swap) {
    const Id other = nodeAt(step.target).value_or(kRoot);
    detach(other);
    attach(other, left);
  }
  attach(step.node, step.target);
}

Spot History::spotIn(const Record& record, std::size_t field) const {
  Spot spot{idIn(record, field, nodes_), record.text(field + 1)};
  require(nodes_[spot.directory].spot.has_value(), "its directory is gone");
  require(!spot.name.empty() && spot.name != "." && spot.name != ".." &&
              spot.name.find_first_of(std::string_view("/\0", 2)) == std::string::npos,
          "its name is none");
  return spot;
}

Id History::presentNodeIn(const Record& record) const {
  const Id node = idIn(record, 1, nodes_);
  require(node != kRoot && nodes_[node].spot, "its file is gone");
  return node;
}

void History::attach(Id node, const Spot& spot) {
  if (const std::optional<Id> replaced = nodeAt(spot)) {
    lose(*replaced);
  }
  nodes_[spot.directory].children[spot.name] = node;
  nodes_[node].spot = spot;
}

Spot History::detach(Id node) {
  Spot spot = nodes_[node].spot.value_or(Spot{});
  nodes_[node].spot.reset();
  nodes_[spot.directory].children.erase(spot.name);
  return spot;
}

void History::lose(Id node) {
  for (std::vector<Id> left{node}; !left.empty();) {
    const Id next = left.back();
    left.pop_back();
    detach(next);
    std::ranges::copy(std::views::values(nodes_[next].children), std::back_inserter(left));
  }
}

void History::countChange(Id directory, int count) {
  if (const std::optional<Id> file = nodes_[directory].file) {
    files_[*file].entryChanges += count;
  }
}

const File* History::fileOf(Id node) const {
  const std::optional<Id>& file = nodes_.at(node).file;
  return file ? &files_[*file] : nullptr;
}

std::optional<Id> History::nodeAt(const Spot& spot) const {
  const auto& children = nodes_.at(spot.directory).children;
  const auto found = children.find(spot.name);
  return found != children.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Id> History::fileWith(std::uint64_t device, std::uint64_t inode) const {
  const auto found = byInode_.find({device, inode});
  return found != byInode_.end() ? std::optional(found->second) : std::nullopt;
}

bool History::liesIn(Id node, Id top) const {
  while (node != top && node != kRoot) {
    node = nodes_[node].spot.value_or(Spot{}).directory;
  }
  return node == top;
}

bool History::isInScratch(Id node) const {
  while (node != kRoot && !nodes_[node].isScratch) {
    node = nodes_[node].spot.value_or(Spot{}).directory;
  }
  return node != kRoot;
}

// One that is gone with no state was removed by somebody else.
bool History::isChanged(Id node) const {
  const Node& entry = nodes_.at(node);
  if (isMade(node)) {
    return entry.spot && !isInScratch(node);
  }
  const File& file = *fileOf(node);
  return entry.spot ? entry.spot != entry.home || file.isAltered : file.state.has_value();
}

bool History::hasChanges() const {
  return std::ranges::any_of(std::views::iota(kRoot, nodes_.size()),
                             [&](Id node) { return isChanged(node); });
}

std::vector<Id> History::subtree(Id top) const {
  std::vector<Id> order{top};
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const auto& [name, child] : nodes_[order[next]].children) {
      if (!nodes_[child].isScratch) {
        order.push_back(child);
      }
    }
  }
  return order;
}

std::vector<std::string> History::namesTo(const Spot& spot) const {
  std::vector<std::string> names{spot.name};
  for (Id node = spot.directory; node != kRoot;) {
    const Spot above = nodes_.at(node).spot.value_or(Spot{});
    names.push_back(above.name);
    node = above.directory;
  }
  std::ranges::reverse(names);
  return names;
}

std::string History::pathOf(const Spot& spot) const {
  return spot.name == "." ? "/" : joined(namesTo(spot));
}

// A home's directory is an earlier node, so this ends.
std::string History::homePathOf(Id node) const {
  std::vector<std::string> names;
  for (; node != kRoot && !isMade(node); node = nodes_[node].home.value_or(Spot{}).directory) {
    names.push_back(nodes_[node].home.value_or(Spot{}).name);
  }
  std::ranges::reverse(names);
  return (node != kRoot ? pathOf(nodes_[node].spot.value_or(Spot{})) : "") + joined(names);
}

}  // namespace journal
