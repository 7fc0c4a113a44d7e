#include "arch/linux/abi/call_stop.h"

#include <sys/ptrace.h>

#include <algorithm>

namespace chaperone {

std::optional<CallStop> CallStop::read(int tid) {
  __ptrace_syscall_info info{};
  if (::ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) <= 0) {
    return std::nullopt;
  }
  CallStop stop{.abi = findAbi(info.arch), .instructionPointer = Address{info.instruction_pointer}};
  if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
    stop.kind = Kind::Exit;
    stop.result = info.exit.rval;
  } else if (info.op != PTRACE_SYSCALL_INFO_NONE) {
    // The seccomp member begins like the entry member.
    stop.kind = info.op == PTRACE_SYSCALL_INFO_ENTRY ? Kind::Entry : Kind::Seccomp;
    stop.number = static_cast<int>(info.seccomp.nr);
    std::ranges::copy(info.seccomp.args, stop.registers.begin());
    stop.isOurFilter = stop.kind == Kind::Entry || info.seccomp.ret_data == kTraceCookie;
  }
  return stop;
}

}  // namespace chaperone
