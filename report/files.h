#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/entry.h"
#include "report/screen.h"

namespace chaperone::report {

// The files that were read, written and looked for in vain.
class Files {
 public:
  void take(const Entry& entry);
  void forget(int pid) { directories_.erase(pid); }
  void show(Screen& screen) const;

 private:
  struct Use {
    bool wasFound = false;
    bool wasRead = false;
    bool wasWritten = false;
    bool isGone = false;  // removed or renamed since
    int wantedBy = 0;     // a process that failed to open it
    bool cameTooLate = false;
    std::uint64_t lastMissed = 0;  // in the order of the log
  };

  [[nodiscard]] std::string secondPath(const Entry& entry);
  [[nodiscard]] std::vector<std::string> missingRows(bool showsAll) const;

  std::unordered_map<std::string, Use> uses_;
  std::unordered_map<int, std::string>
      directories_;  // where each process works, with a final slash
  std::uint64_t misses_ = 0;
};

// Whether the system keeps the file for all programs, so that it says little about this one.
bool isRoutine(std::string_view path);

// Whether a program tries such a name before each that it really wants.
bool isGuess(std::string_view path);

}  // namespace chaperone::report
