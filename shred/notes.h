#pragma once

#include <set>
#include <string>

#include "chaperone/supervisor.h"

namespace chaperone::shred {

// Tells the user what is not cleared, once for each executable in the tree.
class Notes {
 public:
  void tell(RtIfc& runtime, const std::string& message);

  // One that says all there is to say about this program's heap and stacks.
  void tellAll(RtIfc& runtime, const std::string& message);

  // For a new program.
  void forget() { hasToldAll_ = false; }

 private:
  Shared<std::set<std::string>> told_;
  bool hasToldAll_ = false;
};

}  // namespace chaperone::shred
