#include "runtime/loading/blueprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <set>
#include <utility>

#include "runtime/base/last_words.h"
#include "runtime/base/suggestion.h"
#include "runtime/call/name_guard.h"

namespace chaperone {
namespace {

Setup::Values applySettings(const Plugin& plugin, const Settings& settings) {
  Setup::Values values;
  std::vector<std::string_view> names;
  for (const Parameter& parameter : plugin.parameters) {
    values.emplace(parameter.name, parameter.defaultValue);
    names.push_back(parameter.name);
  }
  std::set<std::string_view> seen;
  for (const auto& [name, value] : settings) {
    const auto found = values.find(name);
    if (found == values.end()) {
      throw Error(names.empty() ? fmt::format("unknown parameter '{}'; it takes none", name)
                                : fmt::format("unknown parameter '{}'; the parameters are: {}",
                                              name, listNames(names)));
    }
    if (!seen.insert(name).second) {
      throw Error(fmt::format("parameter '{}' is given twice", name));
    }
    found->second = value;
  }
  return values;
}

bool namesVdsoCall(const Plugin& plugin, Setup& setup) {
  return std::ranges::any_of(callTable(), [&](const CallInfo& call) {
    const auto names = [&](const Subscription& calls) {
      return calls.has(call.id) &&
             (!calls.has(Sys::unknown) ||
              std::ranges::count(plugin.handlers, call.id, &CallHandler::call) > 0);
    };
    return call.has(Effect::StopVdso) && (names(setup.entries()) || names(setup.exits()));
  });
}

}  // namespace

Supervisor::~Supervisor() = default;

Blueprint::Blueprint(const Plugin& plugin, const Settings& settings,
                     const std::string& startDirectory, Launch* launch)
    : plugin_(&plugin), handlers_(kSysCount) {
  try {
    const RunningSupervisor running(plugin.name);
    Setup setup(applySettings(plugin, settings), startDirectory, launch);
    configure(setup);
  } catch (const std::bad_alloc&) {
    throw;  // no fault of this supervisor's, and the launcher names the limits to raise
  } catch (const std::exception& error) {
    throw Error(fmt::format("{}: {}", plugin.name, error.what()));
  } catch (...) {
    throw Error(fmt::format("{}: configure() threw an exception of unknown type", plugin.name));
  }
}

void Blueprint::configure(Setup& setup) {
  if (plugin_->anyEntry || plugin_->onArrival) {
    setup.entries() = Subscription::everything();
  }
  if (plugin_->anyExit) {
    setup.exits() = Subscription::everything();
  }
  for (const CallHandler& handler : plugin_->handlers) {
    handlers_.at(static_cast<std::size_t>(handler.call)).at(handler.atExit ? 1 : 0) = handler.run;
    (handler.atExit ? setup.exits() : setup.entries()).add(handler.call);
  }
  setup.memory().releases = plugin_->onRelease;
  prototype_ = plugin_->create();
  prototype_->configure(setup);
  role_ = setup.role();
  memory_ = setup.memory();
  longWait_ =
      std::chrono::milliseconds(std::clamp<std::int64_t>(setup.waitMilliseconds(), 0, INT32_MAX));
  preloads_ = setup.preloads();
  warnings_ = setup.warnings();
  hidesVdso_ = setup.hidesVdso().value_or(namesVdsoCall(*plugin_, setup));
  entries_ = std::move(setup.entries());
  exits_ = std::move(setup.exits());
  stops_ = entries_;
  stops_.add(exits_);
  entries_.add(setup.laterEntries());
  refusesDetachedFiles_ = setup.refusesDetachedFiles();
  locksNamesSeldom_ = setup.locksNamesSeldom();
  recordedBytes_ = setup.recordedBytes();
  if (recordedBytes_ && role_ != Role::Observe) {
    throw Error("acceptRecords() needs the role Observe");
  }
  guardedNames_ = setup.guardedNames();
  if (!guardedNames_.empty()) {
    if (role_ != Role::Confine) {
      throw Error("guardNames() needs the role Confine");
    }
    ownEntries_ = entries_;
    entries_.add(namingCalls());
    stops_.add(namingCalls());
  }
}

void Blueprint::handle(Supervisor& object, Call& call) const {
  if (guardedNames_.empty() || call.hasResult()) {
    return runHandlers(object, call);
  }
  if (isAmong(call, ownEntries_)) {
    runHandlers(object, call);
  }
  GlobRules rules(guardedNames_);
  guardNames(object, call, rules);
}

void Blueprint::runHandlers(Supervisor& object, Call& call) const {
  const bool atExit = call.hasResult();
  if (atExit) {
    Integer result = call.result();
    object.any_exit(call, result);
  } else {
    object.any_entry(call);
  }
  if (const auto run = handlers_[static_cast<std::size_t>(call.id())].at(atExit ? 1 : 0)) {
    run(object, call);
  }
}

}  // namespace chaperone
