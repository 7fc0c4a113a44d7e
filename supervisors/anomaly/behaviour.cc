#include "behaviour.h"

#include <algorithm>
#include <charconv>

namespace anomaly {
namespace {

constexpr int kFirstEphemeralPort = 32'768;  // ip(7)
constexpr int kHostsForAny = 3;

bool isPath(const std::string& pattern) {
  return pattern.starts_with('/') || pattern.starts_with('.') || pattern.starts_with('~');
}

std::string withSteadyPort(const std::string& address) {
  const std::size_t start = address.rfind(':') + 1;
  int port = 0;
  std::from_chars(address.data() + start, address.data() + address.size(), port);
  return port >= kFirstEphemeralPort ? address.substr(0, start) + "*" : address;
}

std::string withAnyHost(const std::string& address) {
  return "*" + address.substr(address.rfind(':'));
}

bool covers(const State& state, const Argument& argument) {
  const auto found = state.arguments.find(argument.use);
  if (found == state.arguments.end()) {
    return false;
  }
  const std::set<std::string>& patterns = found->second;
  if (argument.kind == Argument::Kind::Address) {
    const std::string steady = withSteadyPort(argument.text);
    return patterns.contains(steady) || patterns.contains(withAnyHost(steady));
  }
  return argument.kind == Argument::Kind::Path ? Names::covers(patterns, argument.text)
                                               : patterns.contains(argument.text);
}

void addAddress(std::set<std::string>& patterns, const std::string& address) {
  const std::string any = withAnyHost(address);
  const auto hasItsPort = [&](const std::string& each) { return each.ends_with(any.substr(1)); };
  patterns.insert(address);
  if (patterns.contains(any) || std::ranges::count_if(patterns, hasItsPort) >= kHostsForAny) {
    std::erase_if(patterns, hasItsPort);
    patterns.insert(any);
  }
}

// With no place to go by, the call and each argument need only be known somewhere in the program.
std::optional<Novelty> judgeAnywhere(const Automaton& program, const Step& step) {
  const auto isSameCall = [&](const auto& state) { return state.first.call == step.state.call; };
  if (std::ranges::none_of(program, isSameCall)) {
    return Novelty{Novelty::Kind::Place};
  }
  for (const Argument& argument : step.arguments) {
    if (std::ranges::none_of(program, [&](const auto& state) {
          return isSameCall(state) && covers(state.second, argument);
        })) {
      return Novelty{Novelty::Kind::Argument, &argument};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Novelty> judge(const Model& model, const Step& step) {
  const auto program = model.programs.find(step.program);
  if (program == model.programs.end()) {
    return Novelty{Novelty::Kind::Program};
  }
  if (step.hasStalePlace) {
    return judgeAnywhere(program->second, step);
  }
  const auto state = program->second.find(step.state);
  if (state == program->second.end()) {
    return Novelty{Novelty::Kind::Place};
  }
  for (const Argument& argument : step.arguments) {
    if (!covers(state->second, argument)) {
      return Novelty{Novelty::Kind::Argument, &argument};
    }
  }
  if (step.followsSignal && state->second.after.contains(StateKey::signal())) {
    return std::nullopt;
  }
  // Any call may come twice, since the kernel restarts one that a signal has cut short.
  if (step.before && step.before != step.state && !state->second.after.contains(*step.before)) {
    return Novelty{Novelty::Kind::Order};
  }
  return std::nullopt;
}

std::string shapeOf(const Argument& argument, const Names& names) {
  if (argument.kind == Argument::Kind::Path) {
    return names.shapeOf(argument.text);
  }
  return argument.kind == Argument::Kind::Address ? withSteadyPort(argument.text) : argument.text;
}

State& learn(Model& model, const Step& step, const Names& names, Growth& growth) {
  const auto [found, isNew] = model.programs[step.program].try_emplace(step.state);
  State& state = found->second;
  growth.states += isNew ? 1 : 0;
  if (step.before && step.before != step.state && state.after.insert(*step.before).second) {
    ++growth.transitions;
  }
  if (step.followsSignal && state.after.insert(StateKey::signal()).second) {
    ++growth.transitions;
  }
  for (const Argument& argument : step.arguments) {
    if (covers(state, argument)) {
      continue;
    }
    ++growth.arguments;
    std::set<std::string>& patterns = state.arguments[argument.use];
    if (argument.kind == Argument::Kind::Path) {
      names.add(patterns, shapeOf(argument, names));
    } else if (argument.kind == Argument::Kind::Address) {
      addAddress(patterns, shapeOf(argument, names));
    } else {
      patterns.insert(argument.text);
    }
  }
  return state;
}

void regroup(Model& model, const Names& names) {
  for (auto& [name, program] : model.programs) {
    for (auto& [key, state] : program) {
      for (auto& [use, patterns] : state.arguments) {
        for (const std::string& pattern :
             use == "run" || use == "with" ? std::set<std::string>() : patterns) {
          if (isPath(pattern) && pattern.ends_with('*') && patterns.contains(pattern)) {
            names.add(patterns, pattern);
          } else if (pattern.starts_with("*:")) {
            addAddress(patterns, pattern);
          }
        }
      }
    }
  }
}

}  // namespace anomaly
