#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "specc/ast.h"
#include "specc/diagnostics.h"
#include "specc/push_down.h"

namespace chaperone::specc {

// One system call that a pattern can match, once all its events are written out.
struct Leaf {
  std::optional<Sys> call;  // nothing for `any` and for a moment
  Location named;
  Tests tests;
  bool isUnconditional = true;

  struct Place {
    std::uint8_t arg;
    bool isViewed;  // the variable is something derived from the argument
  };
  std::map<const Variable*, Place> places;
  std::uint8_t reads = 0;  // bit N: argument N is looked at; bit kMaxArgs: a variable is computed
  const Moment* moment = nullptr;
};

class Expander {
 public:
  explicit Expander(Diagnostics& diagnostics) : diagnostics_(&diagnostics) {}

  // Throws Abandoned if there are too many.
  std::vector<Leaf> expand(const Step& step);

  // Also narrows the leaves by the rule's `when`.
  std::vector<Leaf> expand(const Rule& rule);

 private:
  std::vector<Leaf> expand(const Alternative& alternative);

  Diagnostics* diagnostics_;
  std::map<const Event*, std::vector<Leaf>> events_;
};

}  // namespace chaperone::specc
