#pragma once

#include <cstdint>
#include <map>

#include "chaperone/rt_ifc.h"
#include "rules.h"
#include "sandbox.h"
#include "time_limit.h"

namespace confine {

// `max-memory`. A cgroup needs rights that few users have, and RLIMIT_AS counts what a runtime
// only reserves. So this measures the tree, the more often the nearer it is to the limit.
class MemoryLimit {
 public:
  explicit MemoryLimit(Rule rule);  // throws Error

  // Kills the tree if it is over the limit. Returns when to call again.
  Clock::time_point enforce(chaperone::RtIfc& runtime, const Sandbox& sandbox);
  [[nodiscard]] bool hasBitten() const { return hasBitten_; }

  void noteMemoryFile() { mayHaveMemoryFiles_ = true; }

  // A thread lends its memory from the entry of a vfork to its exit. A `tid` of 0 is each one.
  void beginLending(int pid, int tid) { lenders_.emplace(pid, tid); }
  void endLending(int pid, int tid = 0);

 private:
  Rule rule_;
  std::uint64_t most_ = 0;
  Clock::time_point nextLook_;
  Clock::time_point nextLookAtFiles_;  // which can take far longer
  std::uint64_t inFiles_ = 0;
  std::multimap<int, int> lenders_;
  bool mayHaveMemoryFiles_ = false;
  bool hasBitten_ = false;
};

}  // namespace confine
