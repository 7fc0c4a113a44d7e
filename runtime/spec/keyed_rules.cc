#include "runtime/spec/keyed_rules.h"

#include <algorithm>
#include <exception>
#include <string>

#include "runtime/spec/source.h"

namespace chaperone::spec {
namespace {

const Rule* firstOf(std::span<const Rule* const> rules, const Rule* first, const Rule* limit) {
  const auto found = std::ranges::lower_bound(rules, first);
  return found == rules.end() ? limit : std::min(*found, limit);
}

// A member does not say whether its text is a name or a glob. A spare key only makes us try its
// rule.
std::vector<std::string_view> keysOf(const Family::Member& member, const PinnedNames& names) {
  const std::string text(member.name);
  std::vector<std::string_view> keys;
  if (const Meaning* meaning = names.pinnedMeaning(text)) {
    // As written too, since a descriptor's "pipe:[42]" is no name to resolve.
    keys = {member.name, meaning->followed, meaning->entry};
  }
  const Glob* glob = names.pinnedGlob(text);
  if (glob != nullptr && !names.dependsOnProcess(text)) {
    for (const std::string_view prefix : glob->prefixes()) {
      keys.push_back(prefix.empty() ? "/" : prefix);
    }
  }
  return keys;
}

}  // namespace

KeyedRules::KeyedRules(const Family& family, const PinnedNames& names) : family_(&family) {
  for (const Family::Member& member : family.members) {
    const std::vector<std::string_view> keys = keysOf(member, names);
    if (!keys.empty()) {
      members_.push_back(member.rule);
    }
    for (const std::string_view key : keys) {
      (member.coversContents ? directories_ : files_)[key].push_back(member.rule);
    }
  }
}

const Rule* KeyedRules::next(SpecSupervisor& supervisor, const Rule* first,
                             const Rule* limit) const {
  const Rule* nearest = firstOf(members_, first, limit);
  if (nearest == limit) {
    return limit;
  }
  const auto lookUp = [&](const Index& index, std::string_view name) {
    if (const auto found = index.find(name); found != index.end()) {
      limit = firstOf(found->second, first, limit);
    }
  };
  try {
    Rows rows;
    (supervisor.*family_->match)({}, rows);
    for (const Row& row : rows) {
      const std::string_view path = contentOf(*row.at(family_->slot).source()).text;
      lookUp(files_, path);
      lookUp(directories_, path);
      for (std::size_t slash = path.find('/'); slash != std::string_view::npos;
           slash = path.find('/', slash + 1)) {
        lookUp(directories_, path.substr(0, std::max<std::size_t>(slash, 1)));
      }
    }
  } catch (const std::exception&) {
    return nearest;  // it will meet the same error, and deal with it as any rule does
  }
  return limit;
}

}  // namespace chaperone::spec
