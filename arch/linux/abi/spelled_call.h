#pragma once

#include <optional>

#include "arch/linux/abi/call_codec.h"
#include "runtime/backend/raw_call.h"
#include "runtime/backend/tracee.h"

namespace chaperone {

// A call as one ABI spells it.
struct SpelledCall {
  const AbiTable* abi = nullptr;
  const AbiCall* row = nullptr;
  CallWords words{};
  RawCall raw;

  // Throws ArgumentError if the call keeps its arguments in memory that cannot be read.
  static SpelledCall decode(Tracee& caller, const AbiTable& abi, int number,
                            const ArgRegisters& registers);

  // Nothing if the ABI has no plain call for it, or cannot express a value.
  static std::optional<SpelledCall> encode(const AbiTable& abi, Sys id, const ArgValues& args);

  [[nodiscard]] ArgRegisters registers() const;
  [[nodiscard]] bool hasBlock() const { return row != nullptr && row->blockRegister != kNoArg; }
};

}  // namespace chaperone
