#include "arch/linux/abi/spelled_call.h"

#include <algorithm>
#include <string>

#include "runtime/backend/program_memory.h"

namespace chaperone {

SpelledCall SpelledCall::decode(Tracee& caller, const AbiTable& abi, int number,
                                const ArgRegisters& registers) {
  SpelledCall call{.abi = &abi, .row = findAbiCall(abi, number, registers[0])};
  std::ranges::copy(registers, call.words.begin());
  if (call.hasBlock()) {
    const auto from = extend(registers.at(static_cast<std::size_t>(call.row->blockRegister)),
                             IntType::ULong, abi.wordSize);
    const std::string block = readBytes(caller, Address{static_cast<std::uint64_t>(from)},
                                        std::size_t{call.row->blockWords} * abi.wordSize);
    for (std::size_t i = 0; i < call.row->blockWords; ++i) {
      call.words.at(kMaxArgs + i) = loadInteger(block, i * abi.wordSize, abi.wordSize);
    }
  }
  call.raw = decodeCall(abi, call.row, number, call.words);
  return call;
}

std::optional<SpelledCall> SpelledCall::encode(const AbiTable& abi, Sys id, const ArgValues& args) {
  SpelledCall call{.abi = &abi, .row = findDirectCall(abi, id)};
  if (call.row == nullptr) {
    return std::nullopt;
  }
  for (std::size_t i = 0; i < callInfo(id).args.size(); ++i) {
    if (!encodeArgument(abi, *call.row, i, args.at(i), call.words)) {
      return std::nullopt;
    }
  }
  call.raw = decodeCall(abi, call.row, call.row->number, call.words);
  return call;
}

ArgRegisters SpelledCall::registers() const {
  ArgRegisters values{};
  std::copy_n(words.begin(), kMaxArgs, values.begin());
  return values;
}

}  // namespace chaperone
