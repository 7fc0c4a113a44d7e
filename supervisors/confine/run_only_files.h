#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

namespace confine {

// Programs that may be run but not read. We could tell neither which interpreter one takes, nor
// what the process has mapped, so one of the user's own is readable while its exec lasts.
class RunOnlyFiles {
 public:
  enum class Sight : std::uint8_t {
    Ours,     // as far as permissions go, we can read it now
    Trusted,  // we cannot, and the command cannot have written it
  };

  Sight prepare(int pid, int tid, const std::string& path);

  void endLoan(int pid, int tid) { loans_.erase({pid, tid}); }
  void endLoans(int pid);

 private:
  class Loan;

  std::map<std::pair<int, int>, std::shared_ptr<Loan>> loans_;
};

}  // namespace confine
