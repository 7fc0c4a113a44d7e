#include "chaperone/glob.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>

#include "chaperone/errors.h"
#include "runtime/base/printable.h"
#include "runtime/base/symbolic_links.h"

namespace chaperone {
namespace {

using ByteSet = std::bitset<256>;
constexpr std::size_t kNone = std::string_view::npos;

bool skip(std::string_view& text, char wanted) {
  const bool found = text.starts_with(wanted);
  text.remove_prefix(found ? 1 : 0);
  return found;
}

unsigned char takeLiteral(std::string_view& text) {
  skip(text, '\\');
  if (text.empty()) {
    throw Error("a backslash has nothing to escape; put a name with spaces in double quotes");
  }
  const auto byte = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  return byte;
}

// Reads what follows a `[`. As in glob(7), a `]` in first place and a `-` at an end are literal.
ByteSet takeSet(std::string_view& text) {
  const bool negated = skip(text, '!') || skip(text, '^');
  ByteSet bytes;
  while (bytes.none() || !skip(text, ']')) {
    if (text.empty()) {
      throw Error("a '[' is not closed; write '\\[' for the character itself");
    }
    if (text.starts_with("[:")) {
      throw Error("named classes are not supported; write a range such as [0-9]");
    }
    const unsigned first = takeLiteral(text);
    const bool isRange = text.size() > 1 && text[1] != ']' && skip(text, '-');
    const unsigned last = isRange ? takeLiteral(text) : first;
    if (std::max(first, last) > 0x7f) {
      throw Error("'[...]' matches one byte, so it can hold only ASCII characters");
    }
    if (last < first) {
      throw Error("a range in '[...]' runs backwards");
    }
    for (unsigned byte = first; byte <= last; ++byte) {
      bytes.set(byte);
    }
  }
  return (negated ? ~bytes : bytes).reset('/');
}

// The name that a component spells, unless it has a wildcard.
std::optional<std::string> literalName(std::string_view component) {
  std::string name;
  while (!component.empty()) {
    if (std::string_view("*?[").find(component.front()) != kNone) {
      return std::nullopt;
    }
    name += static_cast<char>(takeLiteral(component));
  }
  return name;
}

std::vector<std::string_view> split(std::string_view path) {
  std::vector<std::string_view> components;
  for (std::size_t start = path.find_first_not_of('/'); start != kNone;) {
    const std::size_t end = path.find('/', start);
    components.push_back(path.substr(start, end - start));
    start = path.find_first_not_of('/', end);
  }
  return components;
}

void descend(std::string& directory, std::string_view name) {
  if (name == "..") {
    directory.resize(directory.empty() ? 0 : directory.rfind('/'));
  } else if (name != ".") {
    directory += '/';
    directory += name;
  }
}

// As written, as Path::entry() gives it, and as Path::resolved() does.
std::vector<std::string> spellings(const std::string& path) {
  std::vector<std::string> all{path};
  if (!path.empty()) {
    for (const bool followsLast : {false, true}) {
      const std::string real = withoutLinks(path, followsLast);
      all.push_back(real == "/" ? "" : real);
    }
    all.erase(std::ranges::unique(all).begin(), all.end());
  }
  return all;
}

void checkText(std::string_view pattern) {
  if (pattern.empty()) {
    throw Error("it is empty");
  }
  if (pattern.size() > Glob::kMaxSize) {
    throw Error(
        fmt::format("it has {} bytes, and the limit is {}", pattern.size(), Glob::kMaxSize));
  }
  if (pattern.find('\0') != kNone) {
    throw Error("no file name holds a NUL byte");
  }
  if (pattern.starts_with("~/")) {
    throw Error("'~' is not expanded; write the home directory in full");
  }
}

}  // namespace

Glob::Glob(std::string_view pattern, std::string_view startDirectory) try {
  checkText(pattern);
  if (pattern.find('/') == kNone && pattern != "." && pattern != "..") {
    prefixes_.emplace_back();
    steps_.push_back({Step::Kind::Components, {}});
    addSteps(pattern, false);
    return;
  }

  std::string prefix;
  if (!pattern.starts_with('/') && !pattern.starts_with("**/")) {
    for (const std::string_view name : split(startDirectory)) {
      descend(prefix, name);
    }
  }
  const std::vector<std::string_view> components = split(pattern);
  for (const std::string_view& component : components) {
    const std::optional<std::string> name = literalName(component);
    if (name && steps_.empty()) {
      descend(prefix, *name);
    } else if (name == "..") {
      throw Error("'..' cannot follow a wildcard");
    } else if (component == "**" && &component != &components.back()) {
      steps_.push_back({Step::Kind::Components, {}});
    } else if (name != ".") {
      addSteps(component, true);
    }
  }
  prefixes_ = spellings(prefix);
} catch (const Error& error) {
  constexpr std::size_t kShown = 100;
  throw Error(fmt::format("bad glob '{}{}': {}", printable(pattern.substr(0, kShown)),
                          pattern.size() > kShown ? "..." : "", error.what()));
}

void Glob::addSteps(std::string_view component, bool mayCross) {
  const ByteSet inName = ByteSet().set().reset('/');
  steps_.push_back({Step::Kind::One, ByteSet().set('/')});
  while (!component.empty()) {
    if (skip(component, '*')) {
      const bool crosses = skip(component, '*') && mayCross;
      steps_.push_back({Step::Kind::Run, crosses ? ByteSet().set() : inName});
    } else if (skip(component, '?')) {
      steps_.push_back({Step::Kind::One, inName});
    } else if (skip(component, '[')) {
      steps_.push_back({Step::Kind::One, takeSet(component)});
    } else {
      steps_.push_back({Step::Kind::One, ByteSet().set(takeLiteral(component))});
    }
  }
}

bool Glob::matches(std::string_view absolutePath) const {
  if (!absolutePath.starts_with('/')) {
    return false;
  }
  while (absolutePath.ends_with('/')) {
    absolutePath.remove_suffix(1);
  }
  return std::ranges::any_of(prefixes_, [&](const std::string& prefix) {
    return absolutePath.starts_with(prefix) && stepsMatch(absolutePath.substr(prefix.size()));
  });
}

// With the literal part, whose resolved spelling is the last.
std::vector<Glob::Step> Glob::resolvedSteps() const {
  std::vector<Step> steps;
  steps.reserve(prefixes_.back().size() + steps_.size());
  for (const char byte : prefixes_.back()) {
    steps.push_back({Step::Kind::One, ByteSet().set(static_cast<unsigned char>(byte))});
  }
  steps.insert(steps.end(), steps_.begin(), steps_.end());
  return steps;
}

// As runSteps(), with the other's steps for bytes.
bool Glob::covers(const Glob& other) const {
  if (!other.prefixes_.back().starts_with(prefixes_.back())) {
    return false;
  }
  const std::vector<Step> theirs = other.resolvedSteps();
  const auto startsName = [&](std::size_t n) {
    return n == theirs.size() || theirs[n].kind == Step::Kind::Components ||
           (theirs[n].kind == Step::Kind::One && theirs[n].bytes == ByteSet().set('/'));
  };
  std::vector<bool> reached(theirs.size() + 1);
  std::vector<bool> next(reached.size());
  reached[prefixes_.back().size()] = true;
  for (const Step& step : steps_) {
    const bool mayBeEmpty = step.kind != Step::Kind::One;
    bool pastSlash = false;
    next[0] = mayBeEmpty && reached[0];
    for (std::size_t n = 0; n < theirs.size(); ++n) {
      pastSlash = pastSlash || (reached[n] && startsName(n));
      const bool takesIt = theirs[n].kind == Step::Kind::Components
                               ? step.bytes.all()
                               : (mayBeEmpty || theirs[n].kind == Step::Kind::One) &&
                                     (theirs[n].bytes & ~step.bytes).none();
      const bool consumes = step.kind == Step::Kind::Components
                                ? pastSlash
                                : (mayBeEmpty ? next : reached)[n] && takesIt;
      next[n + 1] = consumes || (mayBeEmpty && reached[n + 1]);
    }
    reached.swap(next);
    if (std::ranges::find(reached, true) == reached.end()) {
      return false;
    }
  }
  return std::ranges::any_of(std::views::iota(std::size_t{0}, reached.size()),
                             [&](std::size_t n) { return reached[n] && startsName(n); });
}

std::vector<std::size_t> Glob::progressIn(std::string_view directory) const {
  const std::string path = std::string(directory) + (directory.ends_with('/') ? "" : "/");
  std::vector<std::size_t> places;
  std::size_t prefixStart = steps_.size() + 1;
  for (const std::string& prefix : prefixes_) {
    if (prefix.starts_with(path)) {
      places.push_back(prefixStart + path.size());
    } else if (path.starts_with(prefix) && path[prefix.size()] == '/') {
      runSteps(std::string_view(path).substr(prefix.size()), &places);
    }
    prefixStart += prefix.size() + 1;
  }
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return places;
}

// Follows every way of matching at once, so no pattern can make it backtrack. `atEnd` gets the
// steps that can end with the text.
std::vector<bool> Glob::runSteps(std::string_view rest, std::vector<std::size_t>* atEnd) const {
  // reached[n]: the steps so far can consume exactly the first n bytes.
  std::vector<bool> reached(rest.size() + 1);
  std::vector<bool> next(reached.size());
  reached[0] = true;
  for (const Step& step : steps_) {
    const bool mayBeEmpty = step.kind != Step::Kind::One;
    bool pastSlash = false;
    next[0] = mayBeEmpty && reached[0];
    for (std::size_t n = 0; n < rest.size(); ++n) {
      pastSlash = pastSlash || (reached[n] && rest[n] == '/');
      const bool consumes =
          step.kind == Step::Kind::Components
              ? pastSlash
              : (mayBeEmpty ? next : reached)[n] && step.bytes[static_cast<unsigned char>(rest[n])];
      next[n + 1] = consumes || (mayBeEmpty && reached[n + 1]);
    }
    reached.swap(next);
    if (std::ranges::find(reached, true) == reached.end()) {
      break;
    }
    if (atEnd != nullptr && reached.back()) {
      atEnd->push_back(static_cast<std::size_t>(&step - steps_.data()));
    }
  }
  return reached;
}

bool Glob::stepsMatch(std::string_view rest) const {
  if (!rest.empty() && rest.front() != '/') {
    return false;
  }
  const std::vector<bool> reached = runSteps(rest, nullptr);
  // A match that ends before a slash is a directory, which covers its contents.
  for (std::size_t n = rest.find('/'); n != kNone; n = rest.find('/', n + 1)) {
    if (reached[n]) {
      return true;
    }
  }
  return reached.back();
}

}  // namespace chaperone
