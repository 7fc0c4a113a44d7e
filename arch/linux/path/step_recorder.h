#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/walk.h"
#include "runtime/backend/resolution.h"

namespace chaperone {

// Collects the steps of one lookup. `rest` is always what remains of the name.
class StepRecorder {
 public:
  // `directory` and `entry` are handles, or -1 for what is missing. `facts` are those on which the
  // lookup acts. Throws ArgumentError once the record is too large.
  void add(const std::string& path, int directory, int entry, const FileFacts& facts,
           std::string_view rest);

  // The entry that was added last is a link, and the lookup goes on with its text.
  void follow();

  // After each component: the lookup stands at `path`, which is `file`, or -1.
  void arrive(const std::string& path, int file, std::string_view rest);

  Walk finish(const PathQuery& query, const Resolution& resolution, bool followsLast) &&;

 private:
  std::vector<WalkStep> steps_;
  std::vector<std::size_t> openLinks_;  // steps whose text has not been walked to its end
  std::size_t size_ = 0;
  bool hasLast_ = false;  // what was added last is among the steps
};

}  // namespace chaperone
