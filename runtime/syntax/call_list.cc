

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/errors.h"
#include "chaperone/subscription.h"
#include "runtime/base/printable.h"
#include "runtime/base/suggestion.h"

namespace chaperone {
namespace {

std::vector<std::string_view> classNames() {
  std::vector<std::string_view> names{"all"};
  for (const CallClass& callClass : callClasses()) {
    names.push_back(callClass.name);
  }
  return names;
}

[[noreturn]] void rejectUnknown(std::string_view name) {
  std::vector<std::string_view> names = classNames();
  for (const CallInfo& call : callTable()) {
    names.push_back(call.name);
  }
  const auto nearest = nearestName(name, names);
  throw Error(fmt::format("unknown call or class '{}'{}; the classes are: {}", printable(name),
                          nearest ? fmt::format(" (did you mean '{}'?)", *nearest) : "",
                          listNames(classNames())));
}

Subscription callsNamed(std::string_view name) {
  if (name == "all") {
    return Subscription::everything();
  }
  Subscription calls;
  const auto classes = callClasses();
  const auto found = std::ranges::find(classes, name, &CallClass::name);
  if (const auto id = findCall(name)) {
    calls.add(*id);
  }
  if (found != classes.end()) {  // `signal` and `time` are both a call and a class
    const auto bit = static_cast<unsigned>(found - classes.begin());
    for (const CallInfo& call : callTable()) {
      if (((call.classes >> bit) & 1U) != 0) {
        calls.add(call.id);
      }
    }
  } else if (calls.empty()) {
    rejectUnknown(name);
  }
  return calls;
}

}  // namespace

Subscription callsWith(Effect anyOf) {
  Subscription calls;
  for (const CallInfo& call : callTable()) {
    if (call.has(anyOf)) {
      calls.add(call.id);
    }
  }
  return calls;
}

Subscription parseCallList(std::string_view list) {
  constexpr std::string_view kSeparators = ", \t";
  std::size_t start = list.find_first_not_of(kSeparators);
  if (start == std::string_view::npos) {
    throw Error(fmt::format("the list of calls is empty; name calls, or these classes: {}",
                            listNames(classNames())));
  }
  Subscription calls;
  while (start != std::string_view::npos) {
    const std::size_t end = list.find_first_of(kSeparators, start);
    calls.add(callsNamed(list.substr(start, end - start)));
    start = list.find_first_not_of(kSeparators, end);
  }
  return calls;
}

}  // namespace chaperone
