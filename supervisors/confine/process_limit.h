#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "chaperone/rt_ifc.h"
#include "chaperone/subscription.h"
#include "rules.h"

namespace confine {

// Of fork(2) and its kin, at the entry. Throws ArgumentError.
std::uint64_t cloneFlagsOf(const chaperone::Call& call);

// `max-processes`. A process counts from the call that makes it until its parent has waited for it.
class ProcessLimit {
 public:
  explicit ProcessLimit(Rule rule);  // throws Error

  static void addCalls(chaperone::Subscription& calls);  // that may make a process

  // At the entry of such a call. If true, settle() must follow once it has failed or has its child.
  bool admit(chaperone::RtIfc& runtime);
  void settle(int parentPid);

  // An exec or an end cuts off the calls of all threads.
  void settleAll(int pid);
  void noteEnd(int pid);

  [[nodiscard]] bool hasBitten() const { return hasBitten_; }

 private:
  Rule rule_;
  std::size_t most_;
  std::map<int, std::size_t> unborn_;  // by parent
  std::vector<int> ended_;
  bool hasBitten_ = false;
};

}  // namespace confine
