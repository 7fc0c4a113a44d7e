#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "specc/ast.h"
#include "specc/diagnostics.h"

namespace chaperone::specc {

// The names that a file or a supervisor defines. They hide imported and built-in ones, so that a
// name that a later release adds breaks no spec.
class Scope {
 public:
  Scope(const Definitions& definitions, Diagnostics& diagnostics);

  // Names that it lacks are looked for in these, the last first.
  void seeAlso(const Scope& outer) { outer_.insert(outer_.begin(), &outer); }

  template <class T>
  [[nodiscard]] T* find(std::string_view name) const {
    for (const Scope* scope : chain()) {
      const auto& table = std::get<Table<T>>(scope->tables_);
      if (const auto found = table.find(name); found != table.end()) {
        return found->second;
      }
    }
    return nullptr;
  }

  template <class T>
  void addNames(std::vector<std::string_view>& names) const {
    for (const Scope* scope : chain()) {
      for (const auto& [name, definition] : std::get<Table<T>>(scope->tables_)) {
        names.push_back(name);
      }
    }
  }

 private:
  template <class T>
  using Table = std::map<std::string_view, T*>;

  // This scope and all that it sees, each once.
  [[nodiscard]] const std::vector<const Scope*>& chain() const;

  std::tuple<Table<Event>, Table<Function>, Table<Variable>> tables_;
  std::vector<const Scope*> outer_;
  mutable std::vector<const Scope*> chain_;
};

}  // namespace chaperone::specc
