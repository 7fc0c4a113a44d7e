#include "arch/linux/task/pointed_call.h"

#include <algorithm>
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

std::optional<Registers> registersForCall(Task& task, Sys id, const ArgRegisters& arguments) {
  std::optional<Registers> registers = task.registers();
  if (!registers) {
    return std::nullopt;
  }
  const std::uint32_t wordSize = registers->view().wordSize;
  const auto abi = std::ranges::find(abiTables(), wordSize, &AbiTable::wordSize);
  const std::optional<Address> behind = findCallInstruction(
      task, wordSize == 4 ? instructionSet().narrowCall : instructionSet().wideCall);
  if (!behind) {
    return std::nullopt;
  }
  seccomp_data call{findDirectCall(*abi, id)->number, abi->auditArch, toNumber(*behind)};
  std::ranges::copy(arguments, std::begin(call.args));
  registers->setArguments(*abi, arguments);
  registers->rewindFrom(*behind, call.nr);
  return ownFiltersAllow(task, call) ? registers : std::nullopt;
}

}  // namespace chaperone
