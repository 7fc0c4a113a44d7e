#pragma once

#include <deque>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/processes.h"

namespace chaperone::report {

// What went wrong last in the processes that failed.
class Failures {
 public:
  void take(const Entry& entry);
  void takeEnd(const Processes::End& end);
  void show(Screen& screen) const;

 private:
  using Story = std::vector<std::string>;  // a process, then its failures

  struct Failure {
    std::string text;
    std::string sought;  // the last component of a name that was not there
  };

  struct Recent {
    std::deque<Failure> failures;
    std::string lastWords;  // on standard error
    Story cause;            // where the trouble of its last failed child began
  };

  void add(const Entry& entry);

  std::unordered_map<int, Recent> recent_;
  bool hasEnds_ = false;  // a log of `failed=true` may have none
  std::vector<std::string> lastOfAny_;
  Story lastCause_;
  Story last_;
  std::set<Story> all_;
  std::vector<const Story*> inOrder_;
};

}  // namespace chaperone::report
