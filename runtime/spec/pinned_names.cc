#include "runtime/spec/pinned_names.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "chaperone/errors.h"
#include "runtime/base/symbolic_links.h"
#include "runtime/call/name_guard.h"

namespace chaperone::spec {

bool isWithin(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || directory == "/" || path[directory.size()] == '/');
}

bool PinnedNames::dependsOnProcess(const std::string& name) const {
  constexpr std::array<std::string_view, 7> kPrefixes{
      "/proc/self", "/proc/thread-self", "/proc/mounts", "/dev/fd",
      "/dev/stdin", "/dev/stdout",       "/dev/stderr"};
  return perProcess_.contains(name) || std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
           return isWithin(name, prefix);
         });
}

Meaning PinnedNames::meaningNow(const std::string& name) const {
  if (name.empty() || name.find('\0') != std::string::npos) {
    return {};
  }
  const std::string absolute = name.starts_with('/') ? name : startDirectory_ + '/' + name;
  return {withoutLinks(absolute, true), withoutLinks(absolute, false)};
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

const Glob* PinnedNames::pinnedGlob(const std::string& pattern) const {
  const auto found = globs_.find(pattern);
  return found == globs_.end() ? nullptr : &found->second;
}

bool PinnedNames::matches(const std::string& pattern, std::string_view path) const {
  if (pattern.empty() || !path.starts_with('/')) {
    return false;
  }
  const Glob* pinned = pinnedGlob(pattern);
  return pinned != nullptr ? pinned->matches(path) : Glob(pattern, startDirectory_).matches(path);
}

bool PinnedNames::canTellApart(const std::string& first, const std::string& second) const {
  const auto liesBetween = [&](const std::string& meant) {
    return !meant.empty() && (isWithin(meant, first) || isWithin(meant, second) ||
                              isWithin(first, meant) != isWithin(second, meant));
  };
  return std::ranges::any_of(meanings_,
                             [&](const auto& name) {
                               return liesBetween(name.second.followed) ||
                                      liesBetween(name.second.entry);
                             }) ||
         std::ranges::any_of(globs_, [&](const auto& pattern) {
           return chaperone::canTellApart(pattern.second, first, second);
         });
}

std::span<const std::string> PinnedNames::leadingTo(const std::string& path) const {
  const auto found = aliases_.find(path);
  return found == aliases_.end() ? std::span<const std::string>() : found->second;
}

}  // namespace chaperone::spec
