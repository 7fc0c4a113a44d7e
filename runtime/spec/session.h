#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "chaperone/spec_supervisor.h"
#include "runtime/spec/history.h"
#include "runtime/spec/pinned_names.h"
#include "runtime/spec/rule_index.h"
#include "runtime/spec/source.h"

namespace chaperone::spec {

// What the exit of a call in flight must know as it was at the entry.
struct EntryFacts {
  struct Finding {
    std::uint64_t foundAt;  // the session's count of changes
    std::vector<Content> values;
  };

  std::map<std::size_t, Content> files;  // behind its descriptors, by argument
  std::map<std::string, Finding> findings;
};

struct Traits {
  bool followsCode = false;
  bool followsData = false;
  bool testsAnyName = false;
  bool testsOwnState = false;
};

// What all processes' copies of one spec share. Hooks run one at a time, so it also holds what
// belongs to the running one.
struct Session {
  // Forgets the arguments of the previous hook.
  void begin(SpecSupervisor& running);

  // These end a rule's changes to the state.
  void keepChanges();
  void undoChanges();

  const Source& add(Source source) { return sources.emplace_back(std::move(source)); }
  const Source& addFixed(Content content);
  const Source& argument(std::size_t position);  // kMaxArgs stands for the result

  // Where a name of the policy's leads now.
  [[nodiscard]] Meaning resolve(const std::string& name) const;
  [[nodiscard]] Content findPath(const std::string& name) const;
  [[nodiscard]] Content findDescriptor(int fd) const;

  // At a call's entry, what `find` gives; at its exit, what it gave then.
  std::vector<Arg> recall(const std::string& key,
                          const std::function<std::vector<Content>()>& find);

  Traits traits;
  std::set<SpecSupervisor*> copies;
  bool isConfigured = false;
  Subscription hiddenCalls;  // see side_doors.h
  Subscription lockedCalls;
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
  std::map<int, EntryFacts> atEntry;  // by thread
  std::map<int, Content> openFiles;   // those that arguments name, as the hook first saw them
  std::vector<std::function<void()>> undoings;  // of the running rule's changes to the state
  std::set<const void*> changedVariables;
  std::optional<std::pair<std::string, std::string>>
      move;                          // being judged: the old name and the new
  std::optional<Int> promisedCount;  // see transfers.h

  Histories pending;  // those that the call changes, unless it is denied
};

}  // namespace chaperone::spec
