#include "specc/scope.h"

#include <fmt/format.h>

#include <algorithm>

namespace chaperone::specc {
namespace {

template <class T>
std::map<std::string_view, T*> index(const std::vector<T*>& definitions, Diagnostics& diagnostics) {
  std::map<std::string_view, T*> table;
  for (T* definition : definitions) {
    const auto [first, isNew] = table.emplace(definition->name.text, definition);
    if (!isNew) {
      diagnostics.error(definition->name.where,
                        fmt::format("'{}' is already defined on line {}", first->first,
                                    first->second->name.where.line()));
    }
  }
  return table;
}

}  // namespace

Scope::Scope(const Definitions& definitions, Diagnostics& diagnostics)
    : tables_(index(definitions.events, diagnostics), index(definitions.functions, diagnostics),
              index(definitions.variables, diagnostics)) {}

const std::vector<const Scope*>& Scope::chain() const {
  if (chain_.empty()) {
    chain_.push_back(this);
    for (std::size_t i = 0; i < chain_.size(); ++i) {
      for (const Scope* outer : chain_[i]->outer_) {
        if (std::ranges::find(chain_, outer) == chain_.end()) {
          chain_.push_back(outer);
        }
      }
    }
  }
  return chain_;
}

}  // namespace chaperone::specc
