#include "arch/linux/forced_exit.h"

#include <algorithm>
#include <csignal>
#include <string>
#include <vector>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/task.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kMostSearchedBytes = std::uint64_t{1} << 20;

// The end of a call instruction of the process's own. To write one could change a shared file.
std::optional<Address> findCallInstruction(Task& task, std::string_view instruction) try {
  std::vector<Mapping> mappings = task.tracee().inspect(false)->mappings(kAllMemory);
  std::erase_if(mappings, [](const Mapping& each) { return !each.executable; });
  std::ranges::partition(mappings, [](const Mapping& each) { return each.name == "[vdso]"; });
  for (const Mapping& mapping : mappings) {
    std::string code(std::min(mapping.range.size(), kMostSearchedBytes), '\0');
    code.resize(task.tracee().read(Address{mapping.range.begin}, code));
    for (std::size_t at = code.find(instruction); at != std::string::npos;
         at = code.find(instruction, at + 1)) {
      if (at % instructionSet().codeAlignment == 0) {
        return Address{mapping.range.begin + at + instruction.size()};
      }
    }
  }
  return std::nullopt;
} catch (const ArgumentError&) {
  return std::nullopt;
}

}  // namespace

void forceExit(Task& thread, int status) {
  thread.group().forcedStatus = status;
  for (Task* each : thread.group().threads) {
    each->state().awaitsInterrupt = true;
    each->interrupt();
  }
}

bool leadToForcedExit(Task& task) {
  const std::optional<int> status = task.group().forcedStatus;
  std::optional<Registers> registers = status ? task.registers() : std::nullopt;
  if (!status || !registers) {
    return false;
  }
  const std::uint32_t wordSize = registers->view().wordSize;
  const auto abi = std::ranges::find(abiTables(), wordSize, &AbiTable::wordSize);
  const std::optional<Address> behind = findCallInstruction(
      task, wordSize == 4 ? instructionSet().narrowCall : instructionSet().wideCall);
  const int number = findDirectCall(*abi, Sys::exit_group)->number;
  const auto argument = static_cast<std::uint64_t>(*status);
  if (!behind || !ownFiltersAllow(task, {number, abi->auditArch, toNumber(*behind), {argument}})) {
    task.sendSignal(SIGKILL);
    return true;
  }
  task.state().restart = {};
  task.kernel().setSignalMask(task.tid(), ~std::uint64_t{0});
  registers->setArguments(*abi, {argument});
  registers->rewindFrom(*behind, number);
  task.setRegisters(*registers);
  return true;
}

}  // namespace chaperone
