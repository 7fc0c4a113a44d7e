// `chaperone model`.

#include <fmt/format.h>

#include <array>
#include <utility>

#include "../model_file.h"
#include "chaperone/errors.h"
#include "chaperone/text.h"
#include "runtime/base/command_line.h"
#include "runtime/base/companion.h"

namespace anomaly {
namespace {

using namespace chaperone;

void summarise(const Model& model) {
  for (const auto& [name, program] : model.programs) {
    std::size_t transitions = 0;
    std::set<std::string> calls;
    Patterns all;
    for (const auto& [key, state] : program) {
      transitions += state.after.size();
      calls.insert(key.call);
      for (const auto& [use, patterns] : state.arguments) {
        all[use == "to" ? "change" : use].insert(patterns.begin(), patterns.end());
      }
    }
    fmt::print("{}: {} states, {} transitions\n  calls  ", printable(name), program.size(),
               transitions);
    for (const std::string& call : calls) {
      fmt::print(" {}", printable(call));
    }
    fmt::print("\n");
    all.erase("with");
    for (const auto& [use, patterns] : all) {
      std::string_view heading = use;
      for (const std::string& pattern : patterns) {
        fmt::print("  {:<8}{}\n", std::exchange(heading, ""), printable(pattern));
      }
    }
  }
}

// For a quoted string of Graphviz's.
std::string escaped(const std::string& text) {
  std::string result;
  for (const char letter : printable(text)) {
    result.append(letter == '"' || letter == '\\' ? "\\" : "").push_back(letter);
  }
  return result;
}

void draw(const Model& model) {
  fmt::print("digraph model {{\n  node [shape=box]\n");
  std::size_t count = 0;
  for (const auto& [name, program] : model.programs) {
    fmt::print("  subgraph cluster_{} {{\n    label=\"{}\"\n", count++, escaped(name));
    std::map<StateKey, std::size_t> nodes;
    const auto nodeOf = [&, &states = program](const StateKey& key) {
      const auto [node, isNew] = nodes.try_emplace(key, count);
      if (isNew) {
        const auto state = states.find(key);
        const bool hasName = state != states.end() && !state->second.function.empty();
        fmt::print(
            "    n{} [label=\"{}\\n{}\"]\n", count++, escaped(key.call),
            escaped(hasName ? state->second.function : key.place.substr(key.place.rfind('/') + 1)));
      }
      return node->second;
    };
    for (const auto& [key, state] : program) {
      const std::size_t to = nodeOf(key);
      for (const StateKey& before : state.after) {
        const std::size_t from = nodeOf(before);
        fmt::print("    n{} -> n{}\n", from, to);
      }
    }
    fmt::print("  }}\n");
  }
  fmt::print("}}\n");
}

int run(Words words) {
  constexpr std::array kOptions{KnownOption{"dot", Takes::Nothing}};
  constexpr const char* kUsage = "model takes one model, and perhaps --dot";
  const CommandLine line = parseCommandLine(words, {.options = kOptions, .advice = kUsage});
  if (line.operands.size() != 1) {
    throw Error(kUsage);
  }
  const Model model = readModel(line.operands.front());
  line.options.empty() ? summarise(model) : draw(model);
  return 0;
}

}  // namespace
}  // namespace anomaly

int main(int argc, char** argv) { return chaperone::runCompanion(argc, argv, anomaly::run); }
