#include "arch/linux/restart/last_call.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/abi/wait_rules.h"

namespace chaperone::last_call {
namespace {

using Place = CallNote::Place;

constexpr int kMostCallsInHandler = 256;

bool mayBeCutShort(const Registers& registers) {
  return registers.result() == -EINTR || registers.result() > 0;
}

bool mayGoOn(int number) {
  const AbiCall* row = findAbiCall(abiTables().front(), number, 0);
  return row != nullptr && (row->id == Sys::getrandom || mayBeUnfinishedWait(number));
}

Place placeOf(const Registers& registers) {
  return {registers.instructionPointer(), registers.stackPointer()};
}

void add(Task& task, const Registers& registers, std::optional<std::uint64_t> first,
         int callsToWait) {
  std::vector<CallNote>& notes = task.state().restart.notes;
  const Place place = placeOf(registers);
  std::erase_if(notes, [&](const CallNote& note) { return note.place == place; });
  notes.push_back({place, first, callsToWait});
}

}  // namespace

std::optional<Registers> load(const Task& task) {
  std::optional<Registers> registers = task.registers();
  if (!registers || !mayBeCutShort(*registers)) {
    return registers;
  }
  const std::vector<CallNote>& notes = task.state().restart.notes;
  const auto note = std::ranges::find(notes, placeOf(*registers), &CallNote::place);
  if (note == notes.end()) {
    task.kernel().recallCall(task.tid(), *registers, std::nullopt);
  } else if (note->firstArgument) {
    task.kernel().recallCall(task.tid(), *registers, note->firstArgument);
  }
  return registers;
}

void close(Task& task) {
  std::optional<Registers> registers = load(task);
  if (!registers || registers->callNumber() < 0 || !mayBeCutShort(*registers)) {
    return;
  }
  if (instructionSet().forgetsCalls) {
    add(task, *registers, std::nullopt, 0);
  } else {
    registers->setCallNumber(-1);
    task.setRegisters(*registers);
  }
}

void closeForHandler(Task& task) {
  std::optional<Registers> registers =
      instructionSet().forgetsCalls ? task.registers() : std::nullopt;
  if (!registers || !mayBeCutShort(*registers)) {
    return;
  }
  task.kernel().recallCall(task.tid(), *registers, 0);
  if (mayGoOn(registers->callNumber())) {
    add(task, *registers, std::nullopt, kMostCallsInHandler);
  }
}

void keepFirstArgument(Task& task, std::uint64_t value) {
  const std::optional<Registers> registers =
      instructionSet().forgetsCalls ? task.registers() : std::nullopt;
  if (registers && isRestartCode(registers->result())) {
    task.state().restart.firstAtRestart = value;
    task.state().awaitsInterrupt = true;
  } else if (registers && mayBeCutShort(*registers) && mayGoOn(registers->callNumber())) {
    add(task, *registers, value, 0);
  }
}

void atEntry(Task& task) {
  std::vector<CallNote>& notes = task.state().restart.notes;
  const std::optional<Registers> registers = notes.empty() ? std::nullopt : task.registers();
  for (CallNote& note : notes) {
    note.callsToWait = registers && placeOf(*registers) != note.place ? note.callsToWait - 1 : -1;
  }
  std::erase_if(notes, [](const CallNote& note) { return note.callsToWait < 0; });
}

// Only rt_sigreturn(2) leaves at a place where it did not enter.
void afterExit(Task& task) {
  std::vector<CallNote>& notes = task.state().restart.notes;
  const std::optional<Registers> registers = notes.empty() ? std::nullopt : task.registers();
  for (CallNote& note : notes) {
    note.callsToWait = registers && placeOf(*registers) == note.place ? 0 : note.callsToWait;
  }
}

// By now the kernel has rewound the thread, with the argument that it remembered.
void atEventStop(Task& task) {
  if (const std::optional<std::uint64_t> first =
          std::exchange(task.state().restart.firstAtRestart, std::nullopt)) {
    task.changeRegisters([&](Registers& registers) {
      const AbiTable& abi = abiTables().front();
      ArgRegisters values = registers.arguments(abi);
      values[0] = *first;
      registers.setArguments(abi, values);
    });
  }
}

}  // namespace chaperone::last_call
