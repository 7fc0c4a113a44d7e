#pragma once

#include <map>
#include <optional>
#include <string>

#include "chaperone/file_facts.h"
#include "place.h"
#include "store.h"

namespace journal {

// Saves what a change would destroy. Paths are absolute and free of links. Each `before` function
// has all on the disk when it returns, and throws Error if the change must not go ahead.
class Recorder {
 public:
  explicit Recorder(Store& store) : store_(&store), history_(&store.history()) {}

  enum class Part : bool { Attributes, Contents };

  void beforeChange(const std::string& path, const chaperone::FileFacts& facts, Part part);
  void beforeMaking(int tid, const std::string& path);
  void beforeLinking(int tid, const std::string& from, const chaperone::FileFacts& facts,
                     const std::string& to);
  void beforeRemoving(int tid, const std::string& path);
  void beforeRenaming(int tid, const std::string& from, const std::string& to, bool swaps);

  // Whether after() has anything to do for the thread's call.
  [[nodiscard]] bool awaits(int tid) const { return stepper_ == tid || making_.contains(tid); }
  void after(int tid, bool hasSucceeded);

  void addScratch(const std::string& path);

  // At the end: forgets the files that were opened for writing, but are as they were.
  void dropUnchanged();

 private:
  struct Found {
    Spot spot;
    std::optional<Id> node;  // if there is a file
    Status status{};
  };

  void prepare();
  std::optional<Found> find(const std::string& path);  // nothing if its directory is missing
  Id addExisting(const Spot& spot, const Status& status);
  void make(int tid, const Spot& spot, std::optional<Id> file);
  void saveState(Id node);
  void saveCopy(Id file, const std::string& path) const;
  void saveForRemoval(const Found& found);

  Store* store_;
  const History* history_;
  std::map<int, Id> making_;   // by thread
  int stepper_ = 0;            // the thread whose step is under way
  std::optional<Id> newLink_;  // the file that was kept by a link for that step
};

}  // namespace journal
