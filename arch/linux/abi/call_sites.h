#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/linux/abi/registers.h"
#include "arch/linux/abi/stub_layout.h"

// The machine code of recording. Each instruction set's folder implements this.

namespace chaperone {

// For stub::kCodeAddress. Empty where calls cannot be recorded.
std::string_view stubCode();

// How much code planDetour() needs on either side of a call instruction's start.
inline constexpr std::size_t kCodeAroundSite = 24;
inline constexpr std::size_t kTrampolineSize = 48;

// Leads a thread through a trampoline to the stub, just before a call instruction. That instruction
// stays where it is, for the calls that must stop and for those that the kernel restarts.
struct Detour {
  struct Edit {
    std::uint64_t address;
    std::string before;
    std::string after;
  };

  std::uint64_t site;        // the call instruction
  std::uint64_t start;       // the instructions from here to there run in the trampoline
  std::uint64_t trampoline;  // its address
  std::string trampolineCode;
  std::vector<Edit> edits;  // to be made in this order
};

// `code` has `site` in its middle. Nothing unless it is of a shape that is known to be safe.
std::optional<Detour> planDetour(std::string_view code, std::uint64_t site, int number,
                                 std::uint64_t trampoline);

// Puts a thread that is in the trampoline at the same point of the program's own code.
void leaveTrampoline(Registers& registers, const Detour& detour);

// What had become of the call when its thread left the stub.
struct StubExit {
  bool hasRun = false;
  std::int64_t result = 0;  // which may be a restart code
};

// Gives a thread in the stub the registers that it would have had without: it is then before the
// call instruction, at the call's entry, or past the call. There may be no ring, as after a fork.
StubExit leaveStub(Registers& registers, const stub::Ring* ring, bool isAtEntry);

}  // namespace chaperone
