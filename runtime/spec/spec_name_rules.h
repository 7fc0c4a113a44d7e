#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "runtime/call/name_guard.h"
#include "runtime/spec/session.h"

namespace chaperone::spec {

// Asks a spec's rules what they make of a new name. It lasts for one call.
class SpecNameRules final : public NameRules, private Move {
 public:
  explicit SpecNameRules(Session& session) : session_(&session) {}

  std::optional<Where> findEscaped(const NameChange& change) override;
  bool canTellApart(const std::string& first, const std::string& second) override;
  Where anyRule() override { return session_->index.nameRules().front()->where; }

 private:
  struct AllowList {
    Shift allowed{false, false};
    bool judgesWrites = false;
    const Rule* changed = nullptr;  // one of its rules that tells the names apart
  };

  void restricts(Shift when, bool judgesWrites) override;
  void allows(std::size_t group, Shift when, bool judgesWrites) override;
  void remembers(Shift when) override;
  Shift isKept() override;

  void ask(SpecSupervisor& copy);
  void escape() { escaped_ = escaped_ != nullptr ? escaped_ : rule_; }

  Session* session_;
  const NameChange* change_ = nullptr;
  const Rule* rule_ = nullptr;
  const Rule* escaped_ = nullptr;
  std::map<std::size_t, AllowList> allowLists_;
  std::map<const Rule*, std::set<std::string>> keptNames_;
};

}  // namespace chaperone::spec
