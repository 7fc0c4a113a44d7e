#include "chaperone/call_selector.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "runtime/base/printable.h"
#include "runtime/base/suggestion.h"
#include "runtime/call/call_state.h"
#include "runtime/decode/address_pattern.h"
#include "runtime/decode/descriptor_target.h"
#include "runtime/decode/standard_events.h"

namespace chaperone {
namespace {

// One word of `calls`. Of those that hold for a call, the last decides.
struct Term {
  Subscription calls;
  const StandardEvent* event = nullptr;
  bool excludes = false;
};

Term parseTerm(std::string_view word) {
  const bool excludes = word.starts_with('!');
  word.remove_prefix(excludes ? 1 : 0);
  if (const StandardEvent* event = findStandardEvent(word)) {
    return {callsOf(*event), event, excludes};
  }
  try {
    return {parseCallList(word), nullptr, excludes};
  } catch (const Error&) {
    std::vector<std::string_view> names;
    for (const StandardEvent& event : standardEvents()) {
      names.push_back(event.name);
    }
    if (const auto nearest = nearestName(word, names)) {
      throw Error(fmt::format("unknown call, class or event '{}' (did you mean '{}'?)",
                              printable(word), *nearest));
    }
    throw;
  }
}

std::vector<Term> parseTerms(std::string_view list) {
  constexpr std::string_view kSeparators = ", \t";
  std::vector<Term> terms;
  for (std::size_t start = list.find_first_not_of(kSeparators); start != std::string_view::npos;) {
    const std::size_t end = list.find_first_of(kSeparators, start);
    terms.push_back(parseTerm(list.substr(start, end - start)));
    start = list.find_first_not_of(kSeparators, end);
  }
  if (terms.empty() || terms.front().excludes) {
    terms.insert(terms.begin(), {parseCallList(terms.empty() ? "" : "all")});
  }
  return terms;
}

// An argument that cannot be read names nothing, and the kernel will say so.
template <class Test>
bool anyArgument(const Call& call, Test test) {
  for (std::size_t i = 0; i < call.info().args.size(); ++i) {
    try {
      if (test(i, call.info().args[i])) {
        return true;
      }
    } catch (const ArgumentError&) {
      continue;
    }
  }
  return false;
}

std::optional<SockAddr> givenAddress(const Call& call, std::size_t index, const ArgInfo& info) {
  if (info.direction != Direction::In ||
      (info.kind != ArgKind::SockAddr && info.kind != ArgKind::Message)) {
    return std::nullopt;
  }
  const SockAddr address(stateOf(call), index);
  return address.get().bytes().empty() ? std::nullopt : std::optional(address);
}

bool namesFile(const Call& call, const Glob& glob) {
  return anyArgument(call, [&](std::size_t index, const ArgInfo& info) {
    if (info.kind == ArgKind::Path) {
      const auto path = call.arg<Path>(index);
      return glob.matches(path.entry()) || glob.matches(path.resolved());
    }
    if (const std::optional<SockAddr> address = givenAddress(call, index, info)) {
      return glob.matches(address->path());
    }
    return info.meaning == IntMeaning::Descriptor && glob.matches(call.arg<Integer>(index).path());
  });
}

bool namesAddress(const Call& call, const AddressPattern& pattern) {
  bool hasOwn = false;
  const bool isNamed = anyArgument(call, [&](std::size_t index, const ArgInfo& info) {
    const std::optional<SockAddr> address = givenAddress(call, index, info);
    hasOwn |= address.has_value();
    return address && (address->get().unixPath() ? pattern.matchesSocketFile(address->path())
                                                 : pattern.matches(address->get()));
  });
  return hasOwn ? isNamed : anyArgument(call, [&](std::size_t index, const ArgInfo& info) {
    const std::optional<SocketFacts> socket =
        info.meaning == IntMeaning::Descriptor
            ? findSocket(stateOf(call).tracee(), static_cast<int>(call.value(index)))
            : std::nullopt;
    return socket && (pattern.matches(socket->peer) || pattern.matches(socket->local));
  });
}

bool mayHaveTarget(const CallInfo& call) {
  return std::ranges::any_of(call.args, [](const ArgInfo& arg) {
    return arg.kind == ArgKind::Path || arg.meaning == IntMeaning::Descriptor;
  });
}

}  // namespace

struct CallSelector::Parts {
  std::vector<Term> terms;
  Subscription calls;
  std::optional<Glob> path;
  std::optional<AddressPattern> address;

  [[nodiscard]] bool lists(Sys id, const Call& call) const {
    for (const Term& term : std::views::reverse(terms)) {
      try {
        if (term.calls.has(id) && (term.event == nullptr || term.event->holds(call))) {
          return !term.excludes;
        }
      } catch (const ArgumentError&) {
        continue;
      }
    }
    return false;
  }
};

CallSelector::CallSelector(const Setup& setup) {
  auto parts = std::make_shared<Parts>();
  parts->terms = parseTerms(setup.text("calls"));
  if (const std::string& glob = setup.text("path"); !glob.empty()) {
    parts->path.emplace(glob, setup.startDirectory());
  }
  if (const std::string& address = setup.text("address"); !address.empty()) {
    try {
      parts->address.emplace(address, setup.startDirectory());
    } catch (const std::exception& error) {
      throw Error(fmt::format("parameter 'address': {}; write HOST:PORT, :PORT, /path or @name",
                              error.what()));
    }
  }
  for (const Term& term : parts->terms) {
    if (!term.excludes) {
      parts->calls.add(term.calls);
    } else if (term.event == nullptr) {
      parts->calls = parts->calls.without(term.calls);
    }
  }
  if (parts->path || parts->address) {
    for (const CallInfo& call : callTable()) {
      if (!mayHaveTarget(call)) {
        parts->calls.remove(call.id);
      }
    }
  }
  if (parts->calls.empty()) {
    throw Error(parts->path || parts->address
                    ? "none of the calls in 'calls' takes a path or a descriptor"
                    : "'calls' leaves no call");
  }
  parts_ = std::move(parts);
}

const Subscription& CallSelector::calls() const { return parts_->calls; }

bool CallSelector::fitsCalls(const Call& call) const {
  const std::optional<Sys> resumed = call.resumes();
  return parts_->lists(resumed.value_or(call.id()), call) ||
         (resumed && !parts_->calls.has(Sys::unknown) && parts_->lists(call.id(), call));
}

bool CallSelector::needsStops() const {
  return parts_->path || parts_->address ||
         std::ranges::any_of(parts_->terms, [](const Term& term) { return term.event != nullptr; });
}

bool CallSelector::fitsTarget(const Call& call) const {
  const auto& [terms, calls, path, address] = *parts_;
  return (!path && !address) || (path && namesFile(call, *path)) ||
         (address && namesAddress(call, *address));
}

}  // namespace chaperone
