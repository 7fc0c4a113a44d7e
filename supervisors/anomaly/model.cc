#include "model.h"

namespace anomaly {

std::string StateKey::module() const {
  const std::size_t last = place.find('<', place.find("+0x"));
  const std::size_t end = place.rfind("+0x", last);
  return end != std::string::npos ? place.substr(0, end) : "";
}

std::size_t Model::forget(const std::string& module) {
  std::size_t count = 0;
  for (auto& [name, program] : programs) {
    count +=
        std::erase_if(program, [&](const auto& state) { return state.first.module() == module; });
    for (auto& [key, state] : program) {
      std::erase_if(state.after, [&](const StateKey& before) { return before.module() == module; });
    }
  }
  builds.erase(module);
  return count;
}

void Model::add(const Model& other) {
  directories.insert(other.directories.begin(), other.directories.end());
  for (const auto& [module, build] : other.builds) {
    if (const auto own = builds.find(module); own != builds.end() && own->second != build) {
      forget(module);
    }
    builds[module] = build;
  }
  for (const auto& [name, program] : other.programs) {
    for (const auto& [key, state] : program) {
      State& own = programs[name][key];
      own.function = own.function.empty() ? state.function : own.function;
      own.after.insert(state.after.begin(), state.after.end());
      for (const auto& [use, patterns] : state.arguments) {
        own.arguments[use].insert(patterns.begin(), patterns.end());
      }
    }
  }
}

}  // namespace anomaly
