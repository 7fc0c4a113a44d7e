#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "chaperone/spec_supervisor.h"
#include "runtime/spec/history.h"
#include "runtime/spec/pinned_names.h"
#include "runtime/spec/rule_index.h"
#include "runtime/spec/source.h"

namespace chaperone::spec {

// What all processes' copies of one spec share. Hooks run one at a time, so it also holds what
// belongs to the running one.
struct Session {
  // Forgets the arguments of the previous hook.
  void begin(SpecSupervisor& running);

  const Source& add(Source source) { return sources.emplace_back(std::move(source)); }
  const Source& addFixed(Content content);
  const Source& argument(std::size_t position);  // kMaxArgs stands for the result

  // Where a name of the policy's leads now.
  [[nodiscard]] Meaning resolve(const std::string& name) const;
  [[nodiscard]] Content findPath(const std::string& name) const;
  [[nodiscard]] Content findDescriptor(int fd) const;

  RuleIndex index;
  PinnedNames names;
  Histories sharedHistories;

  SpecSupervisor* supervisor = nullptr;
  Where where;         // of the running rule
  bool locks = false;  // reading an argument locks it
  bool hasMadeCall = false;
  std::uint64_t changes = 0;  // how often a rule has set something
  std::deque<Source> sources;
  std::array<const Source*, kMaxArgs + 1> arguments{};
  // By thread and argument: the files behind the descriptors of a call in flight, as of its entry.
  std::map<int, std::map<std::size_t, Content>> filesAtEntry;

  Histories pending;  // those that the call changes, unless it is denied
};

}  // namespace chaperone::spec
