#include "arch/linux/forced_exit.h"

#include <csignal>

#include "arch/linux/task/pointed_call.h"
#include "arch/linux/task/task.h"

namespace chaperone {

void forceExit(Task& thread, int status) {
  thread.group().forcedStatus = status;
  for (Task* each : thread.group().threads) {
    each->interrupt();
  }
}

bool leadToForcedExit(Task& task) {
  const std::optional<int> status = task.group().forcedStatus;
  if (!status) {
    return false;
  }
  if (const auto registers =
          registersForCall(task, Sys::exit_group, {static_cast<std::uint64_t>(*status)})) {
    task.state().restart = {};
    task.kernel().setSignalMask(task.tid(), ~std::uint64_t{0});
    task.setRegisters(*registers);
  } else if (!task.isDying()) {
    task.sendSignal(SIGKILL);
  }
  return true;
}

}  // namespace chaperone
