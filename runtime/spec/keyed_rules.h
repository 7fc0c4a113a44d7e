#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "chaperone/spec_supervisor.h"
#include "runtime/spec/pinned_names.h"

namespace chaperone::spec {

// Finds, among the rules of one Family, those whose name fits the current call. Rules lie in one
// array, so their addresses give their order.
class KeyedRules {
 public:
  // Leaves out the rules whose names have no fixed meaning.
  KeyedRules(const Family& family, const PinnedNames& names);

  [[nodiscard]] std::span<const Rule* const> members() const { return members_; }

  // The first member from `first` on and before `limit` that may hold; else `limit`.
  const Rule* next(SpecSupervisor& supervisor, const Rule* first, const Rule* limit) const;

 private:
  using Index = std::unordered_map<std::string_view, std::vector<const Rule*>>;

  const Family* family_;
  std::vector<const Rule*> members_;
  Index files_;
  Index directories_;
};

}  // namespace chaperone::spec
