#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>

// An automaton for each executable, after Sekar, Bendre, Dhurjati and Bollineni. docs/anomaly.md
// has the file format.

namespace anomaly {

// A call, and the place in the program from which it is made.
struct StateKey {
  std::string call;
  std::string place;  // FILE+OFFSET, several of those joined by '<', or a word in parentheses

  // Where each thread, and each signal handler, begins.
  static StateKey start() { return {"start", ""}; }
  static StateKey signal() { return {"signal", ""}; }

  [[nodiscard]] std::string module() const;  // empty if the place has none
  auto operator<=>(const StateKey&) const = default;
};

// By what the call does with them, such as "read" or "reach".
using Patterns = std::map<std::string, std::set<std::string>, std::less<>>;

struct State {
  std::string function;  // for people
  std::set<StateKey> after;
  Patterns arguments;
};

using Automaton = std::map<StateKey, State>;

struct Model {
  std::set<std::string> directories;          // in which it has learned; each is "." in a path
  std::map<std::string, std::string> builds;  // of each file that has a place
  std::map<std::string, Automaton> programs;

  // Returns the number of states that it has dropped, because their places were in that file.
  std::size_t forget(const std::string& module);

  // Where the two have different builds of a file, the other's counts.
  void add(const Model& other);
};

}  // namespace anomaly
