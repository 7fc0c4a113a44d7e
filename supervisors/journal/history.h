#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "file_state.h"
#include "record.h"

// What a journal's records add up to: the part of the file tree that the run has touched, with the
// place that each name had before. It changes only by records, so it is the same after any crash.

namespace journal {

using Id = std::size_t;
inline constexpr Id kRoot = 0;

// A name in a directory.
struct Spot {
  Id directory = kRoot;
  std::string name;

  bool operator==(const Spot&) const = default;
};

// How a run or an undo left a file.
struct Seal {
  Nanoseconds changed = 0;
  std::uint64_t inode = 0;
  std::uint64_t digest = 0;
};

// A directory entry, followed through its renames.
struct Node {
  std::optional<Spot> spot;  // nothing if it is gone
  std::optional<Spot> home;  // nothing if the run made it
  std::optional<Id> file;    // nothing if the run made that too
  std::map<std::string, Id> children;
  std::optional<Seal> seal;
  bool hasLaterWork = false;
  bool isScratch = false;
};

// A file that was there before the run.
struct File {
  mode_t type = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::vector<Id> names;
  std::optional<FileState> state;  // from before its first change
  std::optional<off_t> copySize;   // if its contents were copied then
  bool isAltered = false;
  std::int64_t entryChanges = 0;  // of a directory; they have changed its times
};

// A run or an undo.
struct Period {
  Nanoseconds start = 0;
  std::optional<Nanoseconds> end;
  bool isSealed = false;
};

// A change of names that was about to be made. Whether it was is in the next record, or on disk.
struct Step {
  enum class Kind : std::uint8_t { Remove, Move, Swap, Revive };

  Kind kind;
  Id node;
  std::uint64_t inode = 0;  // that the node's name led to
  Spot target;
};

class History {
 public:
  History();

  void apply(const Record& record);  // throws Error if it makes no sense

  [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::deque<File>& files() const { return files_; }
  [[nodiscard]] const std::vector<Period>& periods() const { return periods_; }
  [[nodiscard]] const std::optional<Step>& step() const { return step_; }
  [[nodiscard]] const std::string& startDirectory() const { return startDirectory_; }

  [[nodiscard]] const Node& operator[](Id node) const { return nodes_.at(node); }
  [[nodiscard]] const File* fileOf(Id node) const;
  [[nodiscard]] std::optional<Id> nodeAt(const Spot& spot) const;
  [[nodiscard]] std::optional<Id> fileWith(std::uint64_t device, std::uint64_t inode) const;

  [[nodiscard]] bool isMade(Id node) const { return node != kRoot && !nodes_.at(node).home; }
  [[nodiscard]] bool liesIn(Id node, Id top) const;  // or is it
  [[nodiscard]] bool isInScratch(Id node) const;

  // Whether undo has to move or remove it, or to restore more of its file than a directory's times.
  [[nodiscard]] bool isChanged(Id node) const;
  [[nodiscard]] bool hasChanges() const;

  // `top` and the nodes below it, each before its children, but for scratch directories.
  [[nodiscard]] std::vector<Id> subtree(Id top) const;

  // From the root down.
  [[nodiscard]] std::vector<std::string> namesTo(const Spot& spot) const;
  [[nodiscard]] std::string pathOf(const Spot& spot) const;
  [[nodiscard]] std::string homePathOf(Id node) const;  // of one that the run did not make

 private:
  void applyToNames(const Record& record);
  void applyToPeriods(const Record& record);
  void addNode(const Record& record);
  void finish(const Step& step);
  [[nodiscard]] Spot spotIn(const Record& record, std::size_t field) const;
  [[nodiscard]] Id presentNodeIn(const Record& record) const;
  void attach(Id node, const Spot& spot);
  Spot detach(Id node);
  void lose(Id node);
  void countChange(Id directory, int count);

  std::deque<Node> nodes_;
  std::deque<File> files_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Id> byInode_;
  std::vector<Period> periods_;
  std::optional<Step> step_;
  std::string startDirectory_;
};

}  // namespace journal
