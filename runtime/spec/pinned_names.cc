#include "runtime/spec/pinned_names.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "chaperone/errors.h"

namespace chaperone::spec {
namespace {

constexpr int kMaxLinks = 40;  // as in path_resolution(7)

// Unlike realpath(3), it goes on where a component is missing, and follows a dangling link.
std::string follow(std::string directory, std::string_view name, bool followsLast, int& links) {
  if (name.starts_with('/')) {
    directory.clear();
  }
  for (std::size_t start = name.find_first_not_of('/'); start != std::string_view::npos;) {
    const std::size_t end = name.find('/', start);
    const std::string_view component = name.substr(start, end - start);
    start = name.find_first_not_of('/', end);
    if (component == "..") {
      directory.resize(directory.empty() ? 0 : directory.rfind('/'));
    } else if (component != ".") {
      std::string next = directory + '/' + std::string(component);
      std::error_code notALink;
      const std::string target = std::filesystem::read_symlink(next, notALink);
      const bool follows = followsLast || start != std::string_view::npos;
      directory = follows && !notALink && ++links <= kMaxLinks
                      ? follow(directory, target, true, links)
                      : std::move(next);
    }
  }
  return directory;
}

std::string resolve(const std::string& name, bool followsLast) {
  int links = 0;
  const std::string path = follow("", name, followsLast, links);
  return path.empty() ? "/" : path;
}

}  // namespace

bool PinnedNames::dependsOnProcess(const std::string& name) const {
  constexpr std::array<std::string_view, 7> kPrefixes{
      "/proc/self", "/proc/thread-self", "/proc/mounts", "/dev/fd",
      "/dev/stdin", "/dev/stdout",       "/dev/stderr"};
  return perProcess_.contains(name) || std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
           return name.starts_with(prefix) &&
                  (name.size() == prefix.size() || name[prefix.size()] == '/');
         });
}

Meaning PinnedNames::meaningNow(const std::string& name) const {
  if (name.empty() || name.find('\0') != std::string::npos) {
    return {};
  }
  const std::string absolute = name.starts_with('/') ? name : startDirectory_ + '/' + name;
  return {resolve(absolute, true), resolve(absolute, false)};
}

void PinnedNames::pinName(const std::string& name) {
  if (meanings_.contains(name)) {
    return;
  }
  const Meaning meaning = meaningNow(name);
  if (dependsOnProcess(name) ||
      meaning.followed.starts_with("/proc/" + std::to_string(::getpid()) + '/')) {
    perProcess_.insert(name);
    return;
  }
  meanings_[name] = meaning;
  pinIfGlob(name);
  for (const std::string& path : {meaning.followed, meaning.entry}) {
    if (!path.empty() && path != name) {
      aliases_[path].push_back(name);
    }
  }
}

// A string can reach matches() through a function or a loop, where the compiler cannot see it.
void PinnedNames::pinIfGlob(const std::string& text) {
  try {
    if (text.find('/') != std::string::npos) {
      pinGlob(text);
    }
  } catch (const Error&) {
    return;  // it is a fault if it is ever used as one
  }
}

void PinnedNames::pinGlob(const std::string& pattern) {
  globs_.try_emplace(pattern, pattern, startDirectory_);
}

const Meaning* PinnedNames::pinnedMeaning(const std::string& name) const {
  const auto found = meanings_.find(name);
  return found == meanings_.end() ? nullptr : &found->second;
}

bool PinnedNames::matches(const std::string& pattern, std::string_view path) const {
  if (pattern.empty() || !path.starts_with('/')) {
    return false;
  }
  const auto found = globs_.find(pattern);
  return found != globs_.end() ? found->second.matches(path)
                               : Glob(pattern, startDirectory_).matches(path);
}

std::span<const std::string> PinnedNames::leadingTo(const std::string& path) const {
  const auto found = aliases_.find(path);
  return found == aliases_.end() ? std::span<const std::string>() : found->second;
}

}  // namespace chaperone::spec
