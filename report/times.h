#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "report/entry.h"
#include "report/screen.h"

namespace chaperone::report {

// Where the time went: into which calls, between which, and what was still waited for at the end.
class Times {
 public:
  void take(const Entry& entry);
  void forget(int pid) { threads_.erase(pid); }
  void show(Screen& screen) const;

 private:
  struct Sum {
    std::uint64_t count = 0;
    Microseconds time = 0;
  };
  struct Thread {
    Microseconds lastEnd = 0;
    std::string wait;  // the call that it was last said to be in
  };

  [[nodiscard]] bool isAmongLongest(Microseconds time) const;
  void addStretch(Microseconds time, const Entry& entry, const std::string& what);

  std::map<std::string, Sum, std::less<>> calls_;
  std::multimap<Microseconds, std::string, std::greater<>> longest_;
  std::map<int, std::map<int, Thread>> threads_;  // by process
  bool hasDurations_ = false;
};

}  // namespace chaperone::report
