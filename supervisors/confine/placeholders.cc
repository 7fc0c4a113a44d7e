#include "placeholders.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <map>
#include <utility>

#include "paths.h"

namespace confine {
namespace {

constexpr std::array kParts{".name", ".stem", ".dir"};

bool isAlphanumeric(unsigned char c) { return std::isalnum(c) != 0; }

bool isKey(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return isAlphanumeric(static_cast<unsigned char>(c)) || c == '-' || c == '_';
  });
}

// The first place where `part` has no letter or digit beside it.
std::size_t findWhole(const std::string& text, const std::string& part) {
  std::size_t at = part.empty() ? std::string::npos : text.find(part);
  while (at != std::string::npos &&
         ((at > 0 && isAlphanumeric(static_cast<unsigned char>(text[at - 1]))) ||
          isAlphanumeric(static_cast<unsigned char>(text[at + part.size()])))) {
    at = text.find(part, at + 1);
  }
  return at;
}

// As in `sh -ec '...'` or `perl -e '...'`.
bool isScript(const std::string& option, const std::string& word) {
  return option.starts_with('-') && !option.starts_with("--") &&
         (option.ends_with('c') || option.ends_with('e')) &&
         word.find_first_of(" \n;(") != std::string::npos;
}

struct Piece {
  std::string text;  // a glob, which the placeholder follows
  std::string source;
  std::string part;
};

std::vector<Piece> parse(const Rule& rule) {
  std::vector<Piece> pieces(1);
  const std::string& pattern = rule.value;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '{') {
      const std::size_t size = pattern[i] == '\\' ? 2 : 1;
      pieces.back().text += pattern.substr(i, size);
      i += size - 1;
      continue;
    }
    const std::size_t end = pattern.find('}', i);
    const std::string inner = pattern.substr(i + 1, end - i - 1);
    const std::size_t dot = std::min(inner.find('.'), inner.size());
    pieces.back().source = inner.substr(0, dot);
    pieces.back().part = inner.substr(dot);
    if (end == std::string::npos || dot == 0 ||
        (dot < inner.size() && std::ranges::count(kParts, pieces.back().part) == 0)) {
      rule.reject(
          "a placeholder looks like {input.stem}, {last} or {-o.dir}; write \\{ for a brace");
    }
    pieces.emplace_back();
    i = end;
  }
  return pieces;
}

}  // namespace

CommandWords::CommandWords(const std::vector<std::string>& command, std::string startDirectory)
    : command_(command), start_(std::move(startDirectory)) {
  std::vector<Argument> byKey;
  std::vector<Argument> byPlace;
  for (std::size_t i = command.size() - 1; i > 0; --i) {
    const std::string& word = command[i];
    const std::size_t equals = word.find('=');
    const bool hasKey = equals != std::string::npos && isKey(word.substr(0, equals));
    const std::string text = hasKey ? word.substr(equals + 1) : word;
    if (text.empty() || text.starts_with('-') || text.size() >= PATH_MAX ||
        isScript(command[i - 1], word)) {
      continue;
    }
    if (const auto status = statusOf(joinPath(start_, text)); status && S_ISREG(status->st_mode)) {
      arguments_.push_back({"input", text});
    }
    if (hasKey) {
      byKey.push_back({word.substr(0, equals + (word.starts_with('-') ? 0 : 1)), text});
      continue;
    }
    if (command[i - 1].starts_with('-') && isKey(command[i - 1]) && command[i - 1] != "--") {
      byKey.push_back({command[i - 1], text});
    }
    if (i + 1 == command.size()) {
      byPlace.push_back({"last", text});
    }
    byPlace.push_back({std::to_string(i), text});
  }
  std::ranges::move(byKey, std::back_inserter(arguments_));
  std::ranges::move(byPlace, std::back_inserter(arguments_));
}

std::vector<std::string> CommandWords::textsOf(const Rule& rule, const std::string& source) const {
  if (source != "input" && source != "last" && !source.starts_with('-') && !source.ends_with('=') &&
      !parseNumber(source, INT_MAX)) {
    rule.reject("a placeholder starts with input, last, a word's number, an option or KEY=");
  }
  std::vector<std::string> texts;
  for (const Argument& argument : arguments_) {
    if (argument.source == source) {
      texts.push_back(argument.text);
    }
  }
  return texts;
}

// Whoever sends an input may choose its name, but not that of a settings file.
std::optional<std::string> CommandWords::partOf(const std::string& text,
                                                const std::string& part) const {
  const std::string path = joinPath(start_, text.substr(0, text.find_last_not_of('/') + 1));
  const std::string name = nameOf(path);
  if (part.empty() || part == ".dir") {
    const auto directory = realPath(parentOf(path));
    return part.empty()
               ? realPath(path).value_or(joinPath(directory.value_or(parentOf(path)), name))
               : directory;
  }
  if (name.empty() || name.starts_with('.')) {
    return std::nullopt;
  }
  return part == ".name" ? name : name.substr(0, name.rfind('.'));
}

// Placeholders with one source stand for the same word.
std::vector<std::string> CommandWords::expand(const Rule& rule) const {
  constexpr std::size_t kMostGlobs = 100'000;
  const std::vector<Piece> pieces = parse(rule);
  std::map<std::string, std::vector<std::string>> texts;
  std::size_t count = 1;
  for (const Piece& piece : pieces) {
    if (!piece.source.empty() && !texts.contains(piece.source)) {
      count *= (texts[piece.source] = textsOf(rule, piece.source)).size();
    }
    if (count > kMostGlobs) {
      rule.reject("with this command line it stands for over " + std::to_string(kMostGlobs) +
                  " names");
    }
  }
  std::vector<std::string> globs;
  for (std::size_t choice = 0; choice < count; ++choice) {
    std::map<std::string, std::string> chosen;
    for (std::size_t rest = choice; const auto& [source, all] : texts) {
      chosen[source] = all[rest % all.size()];
      rest /= all.size();
    }
    std::string glob;
    const bool isWhole = std::ranges::all_of(pieces, [&](const Piece& piece) {
      const auto value = piece.source.empty() ? std::optional<std::string>("")
                                              : partOf(chosen[piece.source], piece.part);
      glob += piece.text + escapeGlob(value.value_or(""));
      return value.has_value();
    });
    if (isWhole) {
      globs.push_back(std::move(glob));
    }
  }
  return globs;
}

std::optional<std::string> CommandWords::placeholderFor(const std::string& path) const {
  for (const Argument& argument : arguments_) {
    // An output may be there from an earlier run, and must not make every input writable.
    if (argument.source != "input" &&
        nameOf(path) == nameOf(partOf(argument.text, "").value_or("")) &&
        partOf(argument.text, "") == path) {
      return "{" + argument.source + "}";
    }
  }
  return std::nullopt;
}

std::optional<CommandWords::Echo> CommandWords::findEcho(const std::string& name) const {
  std::optional<Echo> best;
  for (const Argument& argument : arguments_) {
    for (const char* part : {".name", ".stem"}) {
      const std::string text = partOf(argument.text, part).value_or("");
      if (const std::size_t at = findWhole(name, text);
          at != std::string::npos && (!best || text.size() > best->size)) {
        best = Echo{at, text.size(), "{" + argument.source + part + "}",
                    partOf(argument.text, ".dir").value_or(""), "{" + argument.source + ".dir}"};
      }
    }
  }
  return best;
}

bool CommandWords::mentions(const std::string& text) const {
  return std::ranges::any_of(command_, [&](const std::string& word) {
    return findWhole(word, text) != std::string::npos;
  });
}

}  // namespace confine
