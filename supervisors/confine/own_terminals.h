#pragma once

#include "chaperone/subscription.h"
#include "judge.h"

namespace confine {

// The far ends of the pseudo-terminals that the tree has made. No fence can tell those from the
// user's other terminals, so it allows none, and we open them for the program.
class OwnTerminals {
 public:
  // Until the tree has unlocked a terminal, only the first need stop.
  static void addCreatingCalls(chaperone::Subscription& calls);
  static void addUsingCalls(chaperone::Subscription& calls);

  // At a call's entry. True if it is about such a terminal, and needs no other verdict.
  bool handle(CallContext& context);

 private:
  bool isWatching_ = false;
};

// Whether the resolved name is that of such a terminal.
bool isOwnTerminal(const chaperone::RtIfc& runtime, const std::string& path);

}  // namespace confine
