#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "placeholders.h"
#include "rules.h"

namespace confine {

struct FileUse {
  bool isNew = false;
  bool isExclusive = false;
  bool isDatabase = false;
  std::string spelling;
};

// By read, list or write, and the resolved name.
using WantedFiles = std::map<std::pair<Word, std::string>, FileUse>;

struct Occasion {
  // The calls have run, and the rules are for other inputs, directories and users too.
  bool isLearning = false;
  bool hasJumpedDirectory = false;  // so that a relative name need not start where we did

  // If the command has failed, it may have stopped at its first denial: the rules that it had.
  const std::vector<Rule>* rulesThatFellShort = nullptr;
};

struct FileAdvice {
  std::set<std::pair<Word, std::string>> rules;
  std::set<std::string> refusals;
};

// Never widens a rule to a directory that holds other programs' files, or to a project's secrets.
FileAdvice adviseOnFiles(const WantedFiles& wanted, const CommandWords& words,
                         const Occasion& occasion);

}  // namespace confine
