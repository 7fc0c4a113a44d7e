// SpecSupervisor's hooks for the events that are no calls.

#include <utility>

#include "runtime/spec/rule_runner.h"

namespace chaperone::spec {

void SpecSupervisor::pass(Moment moment, std::initializer_list<Int> numbers) {
  if (!session_->index.wants(moment)) {
    return;
  }
  moment_ = moment;
  RuleRunner runner(*session_, *this, moment);
  std::size_t position = 0;
  if (moment == Moment::ProgramStart) {
    session_->arguments.at(position++) = executablePath().source();
  } else if (moment == Moment::FileHeld) {
    session_->arguments.at(position++) = pathOfDescriptor(*std::prev(numbers.end())).source();
  }
  for (const Int number : numbers) {
    session_->arguments.at(position++) = fixed(number).source();
  }
  runner.pass(*histories_);
  commitHistories();
}

void SpecSupervisor::startProcess() {
  pass(Moment::ProcessStart);
  if (session_->index.wants(Moment::FileHeld)) {
    for (const int fd : descriptors()) {
      pass(Moment::FileHeld, {descriptorState(fd).flags, fd});
    }
  }
}

void SpecSupervisor::onFork(int /*parentPid*/) { startProcess(); }

void SpecSupervisor::onExec() {
  if (session_->traits.testsOwnState) {
    program_ = std::make_shared<const std::string>(executable());
  }
  if (!std::exchange(hasStarted_, true)) {
    startProcess();
  }
  pass(Moment::ProgramStart);
}

void SpecSupervisor::onSwitch() { hasStarted_ = true; }

void SpecSupervisor::onProcessEnd(const ProcessEnd& end) {
  pass(Moment::ProcessEnd, {end.exitCode, end.signal});
}

void SpecSupervisor::onTreeEnd() { pass(Moment::TreeEnd); }

}  // namespace chaperone::spec
