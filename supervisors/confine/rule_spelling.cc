#include "rule_spelling.h"

#include "file_groups.h"
#include "paths.h"

namespace confine {
namespace {

Word optionalFormOf(Word word) {
  switch (word) {
    case Word::Read:
      return Word::MayRead;
    case Word::List:
      return Word::MayList;
    case Word::Write:
      return Word::MayWrite;
    default:
      return word;
  }
}

Rule optionalRule(const Draft& draft, const std::string& path) {
  const auto escape = draft.word == Word::Create ? escapeGlob : escapePattern;
  const std::size_t nameStart = path.rfind('/') + 1;
  return {optionalFormOf(draft.word),
          draft.pattern.empty() ? escape(path) : escape(path.substr(0, nameStart)) + draft.pattern};
}

Rule fixedRule(const Draft& draft) {
  const bool needsCare =
      draft.word == Word::Read && isDirectory(draft.path) && holdsSecrets(draft.path);
  return draft.pattern.empty() && !needsCare ? Rule{draft.word, draft.path}
                                             : optionalRule(draft, draft.path);
}

// A word of the command line names the file, or a directory above it.
std::optional<Rule> ruleByWord(const Draft& draft, const CommandWords& words) {
  const std::string own = optionalRule(draft, draft.path).value;
  for (std::string above = draft.pattern.empty() ? draft.path : parentOf(draft.path);
       above != "/" && draft.word != Word::Create; above = parentOf(above)) {
    if (const std::optional<std::string> placeholder = words.placeholderFor(above)) {
      return Rule{optionalFormOf(draft.word),
                  *placeholder + own.substr(escapePattern(above).size())};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Rule> spell(const Draft& draft, const CommandWords& words, const Occasion& occasion) {
  if (!occasion.isLearning) {
    return {fixedRule(draft)};
  }
  if (const std::optional<Rule> rule = ruleByWord(draft, words)) {
    return {*rule};
  }
  std::vector<Rule> rules;
  if (const auto echo = words.findEcho(nameOf(draft.path));
      echo && draft.pattern.find(echo->placeholder) != std::string::npos &&
      echo->directory == parentOf(draft.path)) {
    rules.push_back({optionalFormOf(draft.word), echo->directoryPlaceholder + "/" + draft.pattern});
  }
  const std::string& start = words.startDirectory();
  const std::string home = homeDirectory();
  const bool isAbsolute = draft.spelling.starts_with('/');
  const bool isHere =
      start != "/" && isWithin(draft.path, start) && !(isAbsolute && isWithin(home, start));
  if (isHere) {
    rules.push_back(optionalRule(draft, "." + draft.path.substr(start.size())));
  }
  // A script finds its own files by its name, wherever it is started.
  const bool mayBeFixed = draft.word == Word::Read || draft.word == Word::List || isAbsolute ||
                          draft.spelling.starts_with("./") || occasion.hasJumpedDirectory;
  // Unlike the others, `create` needs its directory, which the next user may lack.
  if (isHere ? mayBeFixed && draft.word != Word::Create : rules.empty()) {
    const bool mayBeMissing = isHere || isWithin(draft.path, "/tmp") ||
                              isWithin(draft.path, "/var/tmp") || isWithin(draft.path, "/run") ||
                              (home != "/" && isWithin(draft.path, home));
    rules.push_back(mayBeMissing ? optionalRule(draft, draft.path) : fixedRule(draft));
  }
  return rules;
}

}  // namespace confine
