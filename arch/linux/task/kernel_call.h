#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "arch/linux/abi/call_codec.h"
#include "arch/linux/seccomp/filter_compiler.h"
#include "arch/linux/task/gate.h"
#include "arch/linux/task/lock_region.h"
#include "runtime/backend/raw_call.h"

namespace chaperone {

class Task;
class TentativeRelease;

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

  static std::optional<CallStop> read(int tid);
};

// The results with which the kernel marks a call for restarting. No program ever sees them.
inline constexpr std::int64_t kRestartIfAsked = -512;        // ERESTARTSYS
inline constexpr std::int64_t kRestartAlways = -513;         // ERESTARTNOINTR
inline constexpr std::int64_t kRestartUnlessHandled = -514;  // ERESTARTNOHAND
constexpr bool isRestartCode(std::int64_t result) { return result <= -512 && result >= -516; }

// A call as one ABI spells it.
struct SpelledCall {
  const AbiTable* abi = nullptr;
  const AbiCall* row = nullptr;
  CallWords words{};
  RawCall raw;

  // Throws ArgumentError if the call keeps its arguments in memory that cannot be read.
  static SpelledCall decode(Task& task, const AbiTable& abi, int number,
                            const ArgRegisters& registers);

  // Nothing if the ABI has no plain call for it, or cannot express a value.
  static std::optional<SpelledCall> encode(const AbiTable& abi, Sys id, const ArgValues& args);

  [[nodiscard]] ArgRegisters registers() const;
};

// A thread's call between its entry and, if we need one, its exit.
struct KernelCall {
  SpelledCall original;
  bool enteredBeforeFilter = false;  // at a PTRACE_SYSCALL stop; a seccomp stop may follow
  bool isAtEntry = true;
  bool endsInInterrupt = false;  // it was notified, so that stop stands in for its exit

  bool reportsExit = false;
  bool changedRegisters = false;
  bool displacedFirstArgument = false;  // by a rewrite, or by a call of ours at its exit
  bool holdsLookup = false;             // of a name or a descriptor
  bool holdsName = false;
  NameGate::Access exclusion = NameGate::Access::None;  // if it needs more than a lookup does
  std::vector<int> heldIds;
  std::vector<int> anchors;  // the descriptors that we have opened in the program for it
  std::shared_ptr<const BpfProgram> newFilter;
  bool passedGate = false;
  bool expectsChild = false;
  bool isCheckedForRelease = false;
  bool leavesInheritedPages = false;
  std::shared_ptr<TentativeRelease> tentative;
  std::optional<std::int64_t> answer;  // it is skipped, and this is its result
  std::vector<LockRegion::Lease> slots;

  [[nodiscard]] bool needsExit() const {
    return enteredBeforeFilter || reportsExit || changedRegisters || passedGate || expectsChild ||
           !slots.empty() || leavesInheritedPages || tentative || !anchors.empty() || newFilter;
  }
};

// Makes the kernel run `call` in place of the thread's own. Throws ArgumentError.
void rewriteCall(Task& task, const RawCall& call);
void skipCall(Task& task, std::int64_t result);

// At the exit: the program gets its registers back, and `result` if there is one.
void restoreCall(Task& task, std::optional<std::int64_t> result);

}  // namespace chaperone
