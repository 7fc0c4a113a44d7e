#pragma once

#include <string>

#include "report/failures.h"
#include "report/files.h"
#include "report/processes.h"
#include "report/tally.h"
#include "report/times.h"

namespace chaperone::report {

// All that the report says of a log.
class Summary {
 public:
  void take(const Entry& entry);

  // Once, after the last event.
  std::string finish(bool showsAll);

 private:
  void takeAddress(const Entry& entry);

  Processes processes_;
  Files files_;
  Failures failures_;
  Times times_;
  Tally addresses_;
  Tally refusals_;
};

}  // namespace chaperone::report
