// SpecSupervisor's hooks, parameters and actions.

#include "chaperone/spec_supervisor.h"

#include <fmt/format.h>
#include <syslog.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "chaperone/errors.h"
#include "runtime/base/fast_paths.h"
#include "runtime/base/printable.h"
#include "runtime/spec/rule_runner.h"
#include "runtime/spec/side_doors.h"
#include "runtime/spec/spec_name_rules.h"
#include "runtime/spec/transfers.h"

namespace chaperone::spec {
namespace {

// Written as in a spec: 42, 0x2a, 0644 or EPERM.
Int readInt(std::string_view parameter, const std::string& text) {
  char* end = nullptr;
  errno = 0;
  const Int number = std::strtoll(text.c_str(), &end, 0);
  if (!text.empty() && *end == '\0' && errno == 0) {
    return number;
  }
  if (const std::optional<Int> constant = findConstant(text)) {
    return *constant;
  }
  throw Error(
      fmt::format("parameter '{}' cannot be '{}'; use a whole number that fits in 64 bits, or a "
                  "constant's name",
                  parameter, text));
}

std::vector<std::string> splitAtCommas(std::string_view list) {
  std::vector<std::string> items;
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    std::string_view item = list.substr(start, end - start);
    item.remove_prefix(std::min(item.find_first_not_of(' '), item.size()));
    if (!item.empty()) {
      items.emplace_back(item);
    }
    start = end + 1;
  }
  return items;
}

// Where nothing is locked, the program's own copy of a name will do, and needs no region.
CallArgument nameArgument(const Source& path) {
  const std::string& name = contentOf(path).raw;
  if (path.form == Source::Form::Argument && !path.session->locks) {
    const RtIfc& runtime = *path.session->supervisor;
    const Address address{static_cast<std::uint64_t>(runtime.call().value(path.index))};
    std::string there(name.size() + 1, '?');
    if (runtime.readMemory(address, there) == there.size() && there == name + '\0') {
      return address;
    }
  }
  return name;
}

template <class Value>
Value& withUndoing(Session& session, Value& variable) {
  if (session.changedVariables.insert(&variable).second) {
    session.undoings.emplace_back([&variable, old = variable] { variable = old; });
  }
  return variable;
}

// An int that is out of range stays so, for RtIfc to refuse.
int narrow(Int number) { return static_cast<int>(std::clamp<Int>(number, INT_MIN, INT_MAX)); }

}  // namespace

SpecSupervisor::SpecSupervisor()
    : session_(std::make_shared<Session>()), histories_(std::make_shared<Histories>()) {
  session_->copies.insert(this);
}

SpecSupervisor::SpecSupervisor(const SpecSupervisor& other)
    : Supervisor(other),
      session_(other.session_),
      histories_(other.histories_),
      program_(other.program_),
      hasStarted_(other.hasStarted_) {
  session_->copies.insert(this);
}

SpecSupervisor::~SpecSupervisor() { session_->copies.erase(this); }

void SpecSupervisor::configure(Setup& setup) {
  session_->names.setStartDirectory(setup.startDirectory());
  session_->begin(*this);
  session_->index.build(start(setup), setup);
  watchSideDoors(*session_, setup);
  session_->isConfigured = true;
}

void SpecSupervisor::declare(Trait trait) {
  Traits& traits = session_->traits;
  traits.followsCode |= trait == Trait::FollowsCode;
  traits.followsData |= trait == Trait::FollowsData;
  traits.testsAnyName |= trait == Trait::TestsAnyName;
  traits.testsOwnState |= trait == Trait::TestsOwnState;
}

void SpecSupervisor::addFamily(const Family& family) {
  if (isOn(FastPath::RuleKeys)) {
    session_->index.addFamily({family, session_->names});
  }
}

void SpecSupervisor::any_entry(Call& call) {
  call_ = call.id();
  moment_ = Moment::None;
  RuleRunner runner(*session_, *this, call);
  if (call.isLastWord()) {
    runner.carryOut();
    keepPromisedCount(*session_, call);
    return;
  }
  runner.enter(*histories_);
  shutSideDoors(*session_, call);
  if (!session_->index.nameRules().empty()) {
    SpecNameRules rules(*session_);
    guardNames(*this, call, rules);
  }
}

void SpecSupervisor::any_exit(Call& call, Integer& /*result*/) {
  call_ = call.id();
  moment_ = Moment::None;
  RuleRunner(*session_, *this, call).leave();
}

void SpecSupervisor::onVerdict(Call& /*call*/, bool isDenied) {
  if (isDenied) {
    session_->pending.ofRule.clear();
  }
  commitHistories();
}

void SpecSupervisor::commitHistories() {
  auto& pending = session_->pending.ofRule;
  if (!pending.empty()) {
    auto own = std::make_shared<Histories>(*histories_);
    for (auto& [rule, history] : pending) {
      Histories& histories = rule->form == Rule::Form::Sequence ? *own : session_->sharedHistories;
      histories.ofRule[rule] = std::move(history);
    }
    histories_ = std::move(own);
  }
  pending.clear();
}

std::string SpecSupervisor::requiredParameter(const Setup& setup, std::string_view name) {
  if (setup.text(name).empty()) {
    throw Error(fmt::format("parameter '{0}' has no default; give it with -p {0}=VALUE", name));
  }
  return setup.text(name);
}

Int SpecSupervisor::intParameter(const Setup& setup, std::string_view name) {
  return readInt(name, setup.text(name));
}

Set<Int> SpecSupervisor::intsParameter(const Setup& setup, std::string_view name) {
  Set<Int> numbers;
  for (const std::string& item : splitAtCommas(setup.text(name))) {
    numbers.add(readInt(name, item));
  }
  return numbers;
}

Set<std::string> SpecSupervisor::stringsParameter(const Setup& setup, std::string_view name) {
  Set<std::string> strings;
  for (const std::string& item : splitAtCommas(setup.text(name))) {
    strings.add(item);
  }
  return strings;
}

Arg SpecSupervisor::argument(std::size_t index) { return Arg(session_->argument(index)); }

Arg SpecSupervisor::result() { return argument(kMaxArgs); }

Int& SpecSupervisor::changing(Int& variable) { return withUndoing(*session_, variable); }

bool& SpecSupervisor::changing(bool& variable) { return withUndoing(*session_, variable); }

std::string& SpecSupervisor::changing(std::string& variable) {
  return withUndoing(*session_, variable);
}

void SpecSupervisor::beginWindowRule(Where where) {
  session_->begin(*this);
  session_->where = where;
}

void SpecSupervisor::doAbort(Int error, const std::string& message) {
  if (moment_ == Moment::None) {
    abort(narrow(error), message, session_->where);
  } else {
    doKill(SIGKILL, message);  // there is no call to refuse, and the process must not go on
  }
}

void SpecSupervisor::doFake(Int value) { fake(value, session_->where); }

void SpecSupervisor::doKill(Int signal, const std::string& message) {
  kill(narrow(signal), message, session_->where);
}

void SpecSupervisor::doKillTree(const std::string& message) { killTree(message, session_->where); }

void SpecSupervisor::doLog(const std::string& message) {
  report({.message = message, .where = session_->where});
}

void SpecSupervisor::doReport(const std::string& message) {
  report({.message = message, .where = session_->where, .withCall = true});
}

void SpecSupervisor::doSyslog(const std::string& message) {
  ::syslog(LOG_USER | LOG_WARNING, "%s", printable(message).c_str());
}

Int SpecSupervisor::doMakeCall(const std::string& name, std::initializer_list<Operand> operands) {
  std::vector<CallArgument> arguments;
  for (const Operand& operand : operands) {
    if (const Source* path = operand.path.source()) {
      arguments.push_back(nameArgument(*path));
    } else {
      arguments.push_back(operand.text != nullptr ? CallArgument(*operand.text) : operand.number);
    }
  }
  session_->hasMadeCall = true;
  return RtIfc::makeCall(findCall(name).value(), arguments);
}

void SpecSupervisor::doSwitch(const std::string& supervisor,
                              const Map<std::string, std::string>& settings) {
  Settings list;
  for (const Item& key : settings.items()) {
    list.emplace_back(key.text, settings.at(key));
  }
  switchTo(supervisor, list);
}

}  // namespace chaperone::spec
