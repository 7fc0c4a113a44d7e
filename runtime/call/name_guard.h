#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/rt_ifc.h"
#include "chaperone/setup.h"

// Keeps a program from shedding a rule by giving a file another name.

namespace chaperone {

// One file is about to get another name. Both are resolved.
struct NameChange {
  std::string from;
  std::string to;
  bool isLink = false;  // it keeps the old one too
  bool isSymlink = false;
  bool replaces = false;  // another file has the new name

  // If the call names a directory that holds the file: the length of both names past that.
  std::size_t insideSize = 0;
};

// What a supervisor's verdicts make of names.
class NameRules {
 public:
  NameRules() = default;
  NameRules(const NameRules&) = delete;
  NameRules(NameRules&&) = delete;
  NameRules& operator=(const NameRules&) = delete;
  NameRules& operator=(NameRules&&) = delete;
  virtual ~NameRules() = default;

  // The rule that the file would escape, if any.
  virtual std::optional<Where> findEscaped(const NameChange& change) = 0;

  // False only if no rule treats a name inside one directory otherwise than inside the other.
  virtual bool canTellApart(const std::string& first, const std::string& second) = 0;

  // For a refusal that is about all of them.
  virtual Where anyRule() = 0;
};

// The rules of Setup::guardNames().
class GlobRules final : public NameRules {
 public:
  explicit GlobRules(const std::vector<GuardedNames>& globs) : globs_(&globs) {}

  std::optional<Where> findEscaped(const NameChange& change) override;
  bool canTellApart(const std::string& first, const std::string& second) override;
  Where anyRule() override { return globs_->front().where; }

 private:
  const std::vector<GuardedNames>* globs_;
};

bool canTellApart(const Glob& glob, const std::string& first, const std::string& second);

// The calls that guardNames() must see.
const Subscription& namingCalls();

// At the entry of any call, after the supervisor's own rules.
void guardNames(RtIfc& runtime, Call& call, NameRules& rules);

}  // namespace chaperone
