#include "runtime/loading/policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/syntax/mapping_file.h"

namespace chaperone {
namespace {

bool takesName(const CallInfo& call) {
  return std::ranges::any_of(call.args, [](const ArgInfo& arg) {
    return arg.direction == Direction::In &&
           (arg.kind == ArgKind::Path || arg.kind == ArgKind::SockAddr ||
            arg.kind == ArgKind::Message);
  });
}

bool mayLockNames(const Blueprint* supervisor) {
  return supervisor->role() == Role::Confine && !supervisor->locksNamesSeldom() &&
         std::ranges::any_of(callTable(), [&](const CallInfo& call) {
           return supervisor->entries().has(call.id) && takesName(call);
         });
}

Demands::Recordable findRecordable(const Policy& policy) {
  Demands::Recordable recordable;
  Subscription others;
  for (const Blueprint* supervisor : policy.stack) {
    Subscription& calls = supervisor->recordedBytes() ? recordable.calls : others;
    calls.add(supervisor->entries());
    calls.add(supervisor->exits());
    recordable.bytes = std::max(recordable.bytes, supervisor->recordedBytes().value_or(0));
  }
  for (const CallInfo& call : callTable()) {
    if (others.has(call.id)) {
      recordable.calls.remove(call.id);
    }
  }
  for (const Blueprint* guard : policy.guards) {
    recordable.guarded.add(guard->stops());
  }
  return recordable;
}

}  // namespace

void Policy::addMappings(const std::string& file, Catalog& catalog) {
  std::vector<MappingRule> rules = readMappingFile(file, catalog.startDirectory());
  warnings = findShadowedRules(rules);
  for (MappingRule& rule : rules) {
    try {
      mappings.push_back(
          {std::move(rule.executable), &catalog.configureOnce(rule.supervisor, rule.settings)});
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", rule.place, error.what()));
    }
  }
}

const Blueprint* Policy::mappedTo(std::string_view executable) const {
  const auto found = std::ranges::find_if(
      mappings, [&](const Mapping& mapping) { return mapping.executable.matches(executable); });
  return found == mappings.end() ? nullptr : found->supervisor;
}

const Blueprint* Policy::findConfining() const {
  for (const Blueprint* supervisor : stack) {
    if (supervisor->role() == Role::Confine) {
      return supervisor;
    }
  }
  for (const Mapping& mapping : mappings) {
    if (mapping.supervisor->role() == Role::Confine) {
      return mapping.supervisor;
    }
  }
  return nullptr;
}

Demands Policy::demands() const {
  Demands demands{.confining = findConfining() != nullptr};
  for (const Blueprint* supervisor : stack) {
    demands.stops.add(supervisor->stops());
    demands.memory |= supervisor->memory();
    demands.observesResults |= supervisor->role() == Role::Observe && !supervisor->exits().empty();
  }
  for (const Blueprint* guard : guards) {
    demands.stops.add(guard->stops());
  }
  // A mapped supervisor's own calls are added when a process first needs them.
  if (!mappings.empty()) {
    demands.stops.add(Sys::execve);
    demands.stops.add(Sys::execveat);
  }
  demands.locksNames =
      std::ranges::any_of(stack, mayLockNames) || (demands.confining && !mappings.empty());
  // A program can go round a record, and a record holds copies of its memory.
  if (!demands.confining && !demands.memory.any() &&
      std::ranges::any_of(stack,
                          [](const Blueprint* one) { return one->recordedBytes().has_value(); })) {
    demands.recordable = findRecordable(*this);
  }
  return demands;
}

}  // namespace chaperone
