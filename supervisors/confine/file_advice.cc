#include "file_advice.h"

#include <algorithm>
#include <array>

#include "file_groups.h"
#include "glob_rules.h"
#include "name_shapes.h"
#include "paths.h"
#include "private_names.h"
#include "profiles.h"
#include "rule_spelling.h"
#include "wide_places.h"

namespace confine {
namespace {

// A command that asks for one of these is a build, which goes on to ask for the rest.
constexpr std::array kSignsOfProject{
    "Makefile",         "makefile",     "GNUmakefile",    "CMakeLists.txt", "build.ninja",
    "meson.build",      "package.json", "pyproject.toml", "setup.py",       "pytest.ini",
    "tox.ini",          "Cargo.toml",   "go.mod",         "pom.xml",        "build.gradle",
    "build.gradle.kts", "Rakefile",     "Gemfile"};

// Stands for a placeholder while the rest of a name is generalised.
constexpr const char* kMark = "\x01";

std::string verbOf(Word word) {
  return word == Word::Write ? "change" : (word == Word::List ? "list" : "read");
}

std::string withoutBraces(const std::string& glob) {
  std::string pattern;
  for (const char c : glob) {
    pattern.append(c == '{' ? "\\" : "").push_back(c);
  }
  return pattern;
}

class Adviser {
 public:
  Adviser(const WantedFiles& wanted, const CommandWords& words, const Occasion& occasion)
      : wanted_(&wanted), words_(&words), occasion_(&occasion), start_(words.startDirectory()) {}

  FileAdvice advise() {
    for (const auto& [key, use] : *wanted_) {
      if (use.isNew) {
        made_.insert(key.second);
      }
    }
    for (const auto& [key, use] : *wanted_) {
      sortIn(key.first, key.second, use);
    }
    if (occasion_->rulesThatFellShort != nullptr) {
      anticipate(*occasion_->rulesThatFellShort);
    }
    groupPlain();
    for (const Draft& draft : drafts_) {
      const auto status = entryStatusOf(draft.path);
      if ((status && S_ISSOCK(status->st_mode)) || !isCovered(draft)) {
        for (const Rule& rule : spell(draft, *words_, *occasion_)) {
          advice_.rules.emplace(rule.word, rule.value);
        }
      }
    }
    return std::move(advice_);
  }

 private:
  void refuse(const std::string& verb, const std::string& path) {
    advice_.refusals.insert("may not " + verb + " " + path + ", which is too wide to suggest");
  }

  void sortIn(Word word, const std::string& path, const FileUse& use) {
    const auto status = entryStatusOf(path);
    const bool isGone = occasion_->isLearning && !status;
    if (hasAncestorIn(made_, path) || (word != Word::Write && (made_.contains(path) || !status)) ||
        (use.isNew && isGone && PrivateNames::covers(path))) {
      return;
    }
    spellings_.try_emplace(path, use.spelling);
    const std::string cache = cacheAround(path, start_);
    if (!use.isNew && isDirectory(path) && isTooWide(path) && !(path == start_ && isProject())) {
      refuse(verbOf(word), path);
    } else if (status && S_ISSOCK(status->st_mode)) {
      drafts_.push_back({word, path, "", use.spelling});
    } else if (!cache.empty() && !isTooWide(cache) &&
               (word == Word::Write || occasion_->isLearning)) {
      plain_[Word::Write].insert(cache);
    } else if (!takeByPattern(word, path, use)) {
      plain_[word].insert(path);
    }
    if (word == Word::Write && !isDirectory(path)) {
      for (const std::string& companion : companionsOf(path, use.isDatabase)) {
        drafts_.push_back({word, companion, echoIn(nameOf(companion)), use.spelling});
      }
    }
  }

  [[nodiscard]] bool isProject() const {
    return start_ != homeDirectory() && !isTooWideForProject(start_);
  }

  // The name as a pattern, if a word of the command line has chosen a part of it; or "".
  [[nodiscard]] std::string echoIn(const std::string& name,
                                   const FileUse* temporary = nullptr) const {
    const auto echo = occasion_->isLearning ? words_->findEcho(name) : std::nullopt;
    if (!echo || name.find(kMark) != std::string::npos) {
      return "";
    }
    const std::string marked = std::string(name).replace(echo->start, echo->size, kMark);
    const auto glob = temporary != nullptr ? temporaryGlob(marked, temporary->isExclusive, true)
                                           : seriesGlob(marked);
    std::string pattern = withoutBraces(glob.value_or(escapeGlob(marked)));
    const std::size_t mark = pattern.find(kMark);
    return mark != std::string::npos ? pattern.replace(mark, 1, echo->placeholder) : "";
  }

  // True if the name is one of many, and has got a rule for all.
  bool takeByPattern(Word word, const std::string& path, const FileUse& use) {
    const std::string name = nameOf(path);
    const auto status = entryStatusOf(path);
    const bool isGone = occasion_->isLearning && use.isNew && !status;
    if (word == Word::Write && std::ranges::count(companionsOf(path, false), path) > 0) {
      return true;
    }
    if (occasion_->isLearning && words_->placeholderFor(path)) {
      if (word != Word::Write) {
        return false;
      }
      drafts_.push_back({word, path, "", use.spelling});
      return true;
    }
    if (const std::string pattern = echoIn(name, isGone ? &use : nullptr); !pattern.empty()) {
      drafts_.push_back({word, path, pattern, use.spelling});
      // The sample may have had this name by chance.
      if (!use.isNew) {
        drafts_.push_back({word, path, "", use.spelling});
      }
      return true;
    }
    if (!use.isNew || (!isGone && words_->mentions(name))) {
      return false;
    }
    // A name that stays is random only if nobody else may read it, as with mkstemp(3).
    const bool isPrivate = !status || (status->st_mode & (S_IRWXG | S_IRWXO)) == 0;
    const bool isTemporary =
        isGone || (!occasion_->isLearning && use.isExclusive && !hasEcho(name));
    if (const auto glob = temporaryGlob(name, use.isExclusive && isPrivate, isTemporary)) {
      addGlob(Word::Create, path, *glob, use);
      return true;
    }
    // An archive chooses the names in the directory that the command line gives for them.
    if (occasion_->isLearning && words_->placeholderFor(parentOf(path)) &&
        mayStandForAll(parentOf(path), Word::Write, start_)) {
      plain_[Word::Write].insert(parentOf(path));
      return true;
    }
    return takeAsOutput(path, use);
  }

  [[nodiscard]] bool hasEcho(const std::string& name) const {
    const auto echo = words_->findEcho(name);
    return echo && echo->start == 0 && name.size() - echo->size <= sizeof ".html";
  }

  // Other runs will make its siblings, and the next one will find it there.
  bool takeAsOutput(const std::string& path, const FileUse& use) {
    const std::string name = nameOf(path);
    const std::size_t dot = name.rfind('.');
    if (const std::optional<std::string> glob = seriesGlob(name)) {
      const bool fitsOthers = fitsOtherFiles(parentOf(path), *glob);
      addGlob(fitsOthers ? Word::Create : Word::Write, path, *glob, use);
      return !fitsOthers;
    }
    if (occasion_->isLearning && dot != std::string::npos && !name.starts_with('.') &&
        !isDirectory(path) && mayStandForAll(parentOf(path), Word::Read, start_)) {
      addGlob(Word::Create, path, "[!.]*" + escapeGlob(name.substr(dot)), use);
    }
    return false;
  }

  bool fitsOtherFiles(const std::string& directory, const std::string& glob) {
    const auto [answer, isNew] = fitsOthers_.try_emplace(joinPath(directory, glob));
    if (isNew) {
      const chaperone::Glob pattern(glob, "/");
      answer->second = std::ranges::any_of(entriesOf(directory), [&](const std::string& name) {
        return pattern.matches("/" + name) && !made_.contains(joinPath(directory, name));
      });
    }
    return answer->second;
  }

  void addGlob(Word word, const std::string& path, const std::string& glob, const FileUse& use) {
    if (isTooWideGlob(parentOf(path), glob)) {
      refuse("create", joinPath(parentOf(path), glob));
    } else {
      drafts_.push_back(
          {word, path, word == Word::Create ? glob : withoutBraces(glob), use.spelling});
    }
  }

  // A command that stops at its first denial would need a run for each file.
  void anticipate(const std::vector<Rule>& given) {
    std::map<Word, Paths> places;  // in which it has been given a file already
    for (const Rule& rule : given) {
      const std::string path =
          tracePath(joinPath(start_, rule.word <= Word::Write ? rule.value : "."));
      if (rule.word == Word::List) {
        places[Word::Read].insert(path);
      } else if (rule.word == Word::Read || rule.word == Word::Write) {
        places[rule.word].insert(isWithin(path, start_) && isProject() ? start_ : parentOf(path));
      }
    }
    for (const Word word : {Word::Read, Word::Write}) {
      for (const std::string& path : Paths(plain_[word])) {
        widen(word, path, places[word]);
      }
    }
    // Whoever names a directory on the command line means what is in it.
    for (const auto& [key, use] : *wanted_) {
      const auto& [word, path] = key;
      const std::string directory = word == Word::List ? path : parentOf(path);
      const Word wider = word == Word::Write ? word : Word::Read;
      if (words_->placeholderFor(directory) && mayStandForAll(directory, wider, start_)) {
        plain_[wider].insert(directory);
      }
    }
  }

  void widen(Word word, const std::string& path, const Paths& places) {
    const bool isHere = isWithin(path, start_) && path != start_ && isProject();
    const std::string top = isHere ? splitAt(path.substr(start_.size() + 1), '/').front() : "";
    if (word == Word::Write && words_->placeholderFor(path)) {
      return;
    }
    if (isHere && (places.contains(start_) || top == ".git" ||
                   std::ranges::count(kSignsOfProject, top) > 0)) {
      const bool onlyReads = word == Word::Read && std::ranges::count(kSignsOfProject, top) == 0;
      needsProject_ |= !onlyReads;
      plain_[Word::Read].insert(start_);
    } else if (places.contains(parentOf(path)) && mayStandForAll(parentOf(path), word, start_)) {
      plain_[word].insert(parentOf(path));
    }
  }

  void groupPlain() {
    Paths& written = plain_[Word::Write];
    Paths& read = plain_[Word::Read];
    group(written, {}, Word::Write, start_);
    dropCovered(read, written);
    group(read, plain_[Word::List], Word::Read, start_);
    for (const Word wider : {Word::Write, Word::Read, Word::List}) {
      dropCovered(plain_[Word::List], plain_[wider]);
    }
    for (const std::string& glob : occasion_->isLearning ? groupByEnding(read) : Paths{}) {
      drafts_.push_back({Word::Read, glob, "*" + escapePattern(nameOf(glob).substr(1)),
                         spellingIn(parentOf(glob))});
    }
    for (const auto& [word, paths] : plain_) {
      for (const std::string& path : paths) {
        drafts_.push_back({word, path, "", spellingIn(path)});
      }
    }
    if (needsProject_) {
      advice_.rules.emplace(Word::Include, "project");
    }
  }

  // Of the path, or of a file in it.
  [[nodiscard]] std::string spellingIn(const std::string& path) const {
    auto found = spellings_.find(path);
    found = found != spellings_.end() ? found : spellings_.lower_bound(path + "/");
    return found != spellings_.end() ? found->second : "";
  }

  [[nodiscard]] bool isCovered(const Draft& draft) {
    const bool isWritten = hasAncestorIn(plain_[Word::Write], draft.path);
    return (needsProject_ && isWithin(draft.path, start_)) || isWritten ||
           (draft.word == Word::Read && hasAncestorIn(plain_[Word::Read], draft.path) &&
            !isSecretName(draft.path));
  }

  const WantedFiles* wanted_;
  const CommandWords* words_;
  const Occasion* occasion_;
  std::string start_;

  Paths made_;
  std::map<std::string, std::string> spellings_;
  std::map<std::string, bool> fitsOthers_;
  std::map<Word, Paths> plain_;  // those that have no pattern
  std::vector<Draft> drafts_;
  bool needsProject_ = false;
  FileAdvice advice_;
};

}  // namespace

FileAdvice adviseOnFiles(const WantedFiles& wanted, const CommandWords& words,
                         const Occasion& occasion) {
  return Adviser(wanted, words, occasion).advise();
}

}  // namespace confine
