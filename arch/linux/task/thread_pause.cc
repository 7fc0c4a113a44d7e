#include "arch/linux/task/thread_pause.h"

#include <algorithm>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/task.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 500ms;
constexpr auto kPatienceWithDisk = 5ms;
constexpr auto kStep = 20us;

}  // namespace

std::optional<Registers> pauseThread(Task& task) {
  traceNotifiedCall(task);
  std::optional<Registers> registers = task.registers();
  if (registers || task.isGone() || task.isExiting()) {
    return registers;
  }
  task.interrupt();
  const Clock::time_point start = task.kernel().now();
  while (!(registers = task.registers())) {
    const char state = task.schedulerState();
    if (state == 'Z' || state == 'X' ||
        task.kernel().now() - start > (state == 'D' ? kPatienceWithDisk : kPatience)) {
      break;
    }
    task.kernel().sleep(kStep);
  }
  return registers;
}

bool sleepsWithoutRestart(const Task& task) {
  const std::optional<std::uint64_t> number = numberAt(task.procFile("syscall"));
  return number && std::ranges::any_of(abiTables(), [&](const AbiTable& abi) {
           const AbiCall* row = findAbiCall(abi, static_cast<int>(*number), 0);
           return row != nullptr && callInfo(row->id).has(Effect::SleepNoRestart);
         });
}

void awaitOtherState(const Task& task, std::string_view states) {
  const Clock::time_point limit = task.kernel().now() + kPatience;
  const auto mayBeAmong = [&](char state) {
    return state == kHiddenState || states.find(state) != std::string_view::npos;
  };
  while (mayBeAmong(task.schedulerState()) && task.kernel().now() < limit) {
    task.kernel().sleep(kStep);
  }
}

}  // namespace chaperone
