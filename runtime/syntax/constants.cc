#include "chaperone/constants.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace chaperone {
namespace {

std::optional<std::int64_t> findMember(const ConstantSet& set, std::string_view name) {
  const auto member = std::ranges::find(set.members, name, &Constant::name);
  return member == set.members.end() ? std::nullopt : std::optional(member->value);
}

std::string nameOrNumber(std::string_view setName, int value) {
  return nameConstants(*findConstantSet(setName), value).value_or(std::to_string(value));
}

}  // namespace

const ConstantSet* findConstantSet(std::string_view name) {
  const auto sets = constantSets();
  const auto set = std::ranges::find(sets, name, &ConstantSet::name);
  return set == sets.end() ? nullptr : *set;
}

std::optional<std::int64_t> findConstant(std::string_view name) {
  for (const ConstantSet* set : constantSets()) {
    if (const auto value = findMember(*set, name)) {
      return value;
    }
  }
  return std::nullopt;
}

std::optional<std::string> nameConstants(const ConstantSet& set, std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value);
  std::uint64_t named = 0;
  std::string text;
  for (const Constant& member : set.members) {
    if ((member.mask & named) == 0 &&
        (bits & member.mask) == static_cast<std::uint64_t>(member.value)) {
      text += text.empty() ? "" : "|";
      text += member.name;
      named |= member.mask;
    }
  }
  if (text.empty()) {
    return std::nullopt;
  }
  std::uint64_t rest = bits & ~named;
  // An `int` with its top bit set arrives sign-extended; the program did not pass the upper half.
  if (value < 0 && value >= std::numeric_limits<std::int32_t>::min()) {
    rest = static_cast<std::uint32_t>(rest);
  }
  return rest == 0 ? text : fmt::format("{}|{:#x}", text, rest);
}

std::string errnoName(int code) { return nameOrNumber("errno", code); }

std::string signalName(int signal) { return nameOrNumber("signal", signal); }

std::optional<int> findErrno(std::string_view name) {
  const auto code = findMember(*findConstantSet("errno"), name);
  return code ? std::optional(static_cast<int>(*code)) : std::nullopt;
}

}  // namespace chaperone
