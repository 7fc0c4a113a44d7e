#include "arch/linux/abi/frame_layout.h"

namespace chaperone {
namespace {

constexpr std::size_t kFramePointer = 29;
constexpr std::size_t kLinkRegister = 30;
constexpr std::size_t kStackPointer = 31;

// Pointer authentication signs the bits above. The kernel maps nothing there unless it is asked to.
constexpr int kAddressBits = 48;

// `mov x8, #__NR_rt_sigreturn` and `svc #0`, which the kernel promises to keep for unwinders.
constexpr std::uint64_t kSignalReturnCode = 0xd400'0001'd280'1168;

// In struct rt_sigframe: past the siginfo_t, the start of the ucontext_t and the fault's address.
constexpr std::uint32_t kSignalContext = 128 + 176 + 8;

}  // namespace

FrameLayout frameLayout(std::uint32_t /*wordSize*/) {
  return {.framePointer = kFramePointer,
          .linkRegister = kLinkRegister,
          .codeBits = (std::uint64_t{1} << kAddressBits) - 1,
          .signalReturnCode = kSignalReturnCode,
          .signalContext = kSignalContext};
}

ThreadRegisters registersAt(SleepPoint point) {
  ThreadRegisters registers{.values = std::vector<std::uint64_t>(kStackPointer + 1),
                            .stackPointer = kStackPointer,
                            .programCounter = point.programCounter,
                            .wordSize = sizeof(std::uint64_t)};
  registers.values.at(kStackPointer) = point.stackPointer;
  return registers;
}

}  // namespace chaperone
