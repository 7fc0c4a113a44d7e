#include "arch/linux/restart/last_call.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/restart/interrupted_call.h"
#include "arch/linux/task/task.h"

namespace chaperone {
namespace {

constexpr int kMostCallsInHandler = 256;

bool mayBeCutShort(const Registers& registers) {
  return registers.result() == -EINTR || registers.result() > 0;
}

bool mayGoOn(int number) {
  const AbiCall* row = findAbiCall(abiTables().front(), number, 0);
  return row != nullptr && (row->id == Sys::getrandom || mayBeUnfinishedWait(number));
}

}  // namespace

LastCall::Place LastCall::placeOf(const Registers& registers) {
  return {registers.instructionPointer(), registers.stackPointer()};
}

std::optional<Registers> LastCall::load(const Task& task) const {
  std::optional<Registers> registers = task.registers();
  if (!registers || !mayBeCutShort(*registers)) {
    return registers;
  }
  const auto note = std::ranges::find(notes_, placeOf(*registers), &Note::place);
  if (note == notes_.end()) {
    registers->recallCall(task.tid(), std::nullopt);
  } else if (note->firstArgument) {
    registers->recallCall(task.tid(), note->firstArgument);
  }
  return registers;
}

void LastCall::add(const Registers& registers, std::optional<std::uint64_t> first,
                   int callsToWait) {
  const Place place = placeOf(registers);
  std::erase_if(notes_, [&](const Note& note) { return note.place == place; });
  notes_.push_back({place, first, callsToWait});
}

void LastCall::close(const Task& task) {
  std::optional<Registers> registers = load(task);
  if (!registers || registers->callNumber() < 0 || !mayBeCutShort(*registers)) {
    return;
  }
  if (instructionSet().forgetsCalls) {
    add(*registers, std::nullopt, 0);
  } else {
    registers->setCallNumber(-1);
    task.setRegisters(*registers);
  }
}

void LastCall::closeForHandler(const Task& task) {
  std::optional<Registers> registers =
      instructionSet().forgetsCalls ? task.registers() : std::nullopt;
  if (!registers || !mayBeCutShort(*registers)) {
    return;
  }
  registers->recallCall(task.tid(), 0);
  if (mayGoOn(registers->callNumber())) {
    add(*registers, std::nullopt, kMostCallsInHandler);
  }
}

void LastCall::keepFirstArgument(Task& task, std::uint64_t value) {
  const std::optional<Registers> registers =
      instructionSet().forgetsCalls ? task.registers() : std::nullopt;
  if (registers && isRestartCode(registers->result())) {
    firstAtRestart_ = value;
    task.state().awaitsInterrupt = true;
  } else if (registers && mayBeCutShort(*registers) && mayGoOn(registers->callNumber())) {
    add(*registers, value, 0);
  }
}

void LastCall::atEntry(const Task& task) {
  const std::optional<Registers> registers = notes_.empty() ? std::nullopt : task.registers();
  for (Note& note : notes_) {
    note.callsToWait = registers && placeOf(*registers) != note.place ? note.callsToWait - 1 : -1;
  }
  std::erase_if(notes_, [](const Note& note) { return note.callsToWait < 0; });
}

// Only rt_sigreturn(2) leaves at a place where it did not enter.
void LastCall::afterExit(const Task& task) {
  const std::optional<Registers> registers = notes_.empty() ? std::nullopt : task.registers();
  for (Note& note : notes_) {
    note.callsToWait = registers && placeOf(*registers) == note.place ? 0 : note.callsToWait;
  }
}

// By now the kernel has rewound the thread, with the argument that it remembered.
void LastCall::atEventStop(const Task& task) {
  if (const std::optional<std::uint64_t> first = std::exchange(firstAtRestart_, std::nullopt)) {
    task.changeRegisters([&](Registers& registers) {
      const AbiTable& abi = abiTables().front();
      ArgRegisters values = registers.arguments(abi);
      values[0] = *first;
      registers.setArguments(abi, values);
    });
  }
}

}  // namespace chaperone
