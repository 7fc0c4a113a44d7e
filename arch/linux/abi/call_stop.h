#pragma once

#include <cstdint>
#include <optional>

#include "arch/linux/abi/call_codec.h"
#include "chaperone/address.h"

namespace chaperone {

// The SECCOMP_RET_DATA of our own SECCOMP_RET_TRACE.
inline constexpr std::uint16_t kTraceCookie = 0xc4a9;

// The results with which the kernel marks a call for restarting. No program ever sees them.
inline constexpr std::int64_t kRestartIfAsked = -512;        // ERESTARTSYS
inline constexpr std::int64_t kRestartAlways = -513;         // ERESTARTNOINTR
inline constexpr std::int64_t kRestartUnlessHandled = -514;  // ERESTARTNOHAND
constexpr bool isRestartCode(std::int64_t result) { return result <= -512 && result >= -516; }

// What PTRACE_GET_SYSCALL_INFO tells of a stop.
struct CallStop {
  enum class Kind : std::uint8_t { None, Entry, Exit, Seccomp };

  Kind kind = Kind::None;
  const AbiTable* abi = nullptr;  // null for one that we don't know
  int number = -1;
  ArgRegisters registers{};
  Address instructionPointer{};
  std::int64_t result = 0;
  bool isOurFilter = true;

 private:
  friend class LinuxKernel;
  friend class Registers;

  static std::optional<CallStop> read(int tid);
};

}  // namespace chaperone
