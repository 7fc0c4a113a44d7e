#pragma once

#include <map>
#include <string>
#include <vector>

#include "survey.h"

namespace journal {

// Which nodes an undo deals with. All is decided before anything moves, so that no file is put
// aside for one that then cannot come back.
class Plan {
 public:
  // With no `paths` it takes all. Throws Error for one in which the run has changed nothing.
  Plan(const Store& store, std::vector<Fate> fates, const std::vector<std::string>& paths,
       bool isForced);

  [[nodiscard]] bool takes(Id node) const { return chosen_.at(node) && !stuck_.at(node); }
  [[nodiscard]] Fate fate(Id node) const { return fates_.at(node); }

  // Why, by path.
  [[nodiscard]] const std::map<std::string, std::string>& leftAlone() const { return leftAlone_; }

 private:
  void choose(const std::string& path);
  bool chooseWhatIsInTheWay();
  void findLosses(const Store& store, Id node, bool isForced);
  void findLaterWork(Id node);
  void keepTogether(Id node);
  void keep(Id top, const std::string& path, const char* reason);
  bool spreadObstacles();
  void leave(Id node, const std::string& path, const char* reason);
  [[nodiscard]] bool isAway(Id node) const;

  const History* history_;
  std::vector<Fate> fates_;
  std::vector<bool> chosen_;
  std::vector<bool> stuck_;
  std::map<std::string, std::string> leftAlone_;
};

}  // namespace journal
