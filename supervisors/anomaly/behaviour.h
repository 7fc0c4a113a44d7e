#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "judged_calls.h"
#include "model.h"
#include "names.h"

// One call of a program, and what a model makes of it.

namespace anomaly {

struct Step {
  std::string program;
  StateKey state;
  std::optional<StateKey> before;   // nothing if any will do
  std::vector<Argument> arguments;  // with their paths spelled as in a model
  bool followsSignal = false;       // as when a handler only sets a flag for the main loop
  bool hasStalePlace = false;       // its file has changed, so only the rest can be judged
};

struct Novelty {
  enum class Kind : std::uint8_t { Program, Place, Order, Argument };

  Kind kind;
  const Argument* argument = nullptr;
};

std::optional<Novelty> judge(const Model& model, const Step& step);

struct Growth {
  std::uint64_t states = 0;
  std::uint64_t transitions = 0;
  std::uint64_t arguments = 0;
};

// Returns the step's state.
State& learn(Model& model, const Step& step, const Names& names, Growth& growth);

// The pattern for just this argument and those like it.
std::string shapeOf(const Argument& argument, const Names& names);

// After two models have been joined.
void regroup(Model& model, const Names& names);

}  // namespace anomaly
