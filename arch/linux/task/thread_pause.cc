#include "arch/linux/task/thread_pause.h"

#include <algorithm>
#include <array>
#include <thread>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/task.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 500ms;
constexpr auto kPatienceWithDisk = 5ms;
constexpr auto kStep = 20us;

// These fail with EINTR, come back short, or start their timeout anew.
constexpr std::array kLightSleeps{Sys::io_uring_enter, Sys::io_pgetevents, Sys::ioctl,
                                  Sys::recvmmsg,       Sys::sendmmsg,      Sys::splice,
                                  Sys::pwritev2,       Sys::preadv2};

}  // namespace

std::optional<Registers> pauseThread(Task& task) {
  traceNotifiedCall(task);
  std::optional<Registers> registers = task.registers();
  if (registers || task.state().isGone || task.state().isExiting) {
    return registers;
  }
  task.interrupt();
  const Clock::time_point start = Clock::now();
  while (!(registers = task.registers())) {
    const char state = stateOf(task.tid());
    if (state == 'Z' || state == 'X' ||
        Clock::now() - start > (state == 'D' ? kPatienceWithDisk : kPatience)) {
      break;
    }
    std::this_thread::sleep_for(kStep);
  }
  return registers;
}

bool sleepsLightly(const Task& task) {
  const std::optional<std::uint64_t> number = numberAt(readProcFile(task.tid(), "syscall"));
  return number && std::ranges::any_of(abiTables(), [&](const AbiTable& abi) {
           const AbiCall* row = findAbiCall(abi, static_cast<int>(*number), 0);
           return row != nullptr && std::ranges::find(kLightSleeps, row->id) != kLightSleeps.end();
         });
}

void awaitOtherState(int tid, std::string_view states) {
  const Clock::time_point limit = Clock::now() + kPatience;
  const auto mayBeAmong = [&](char state) {
    return state == kHiddenState || states.find(state) != std::string_view::npos;
  };
  while (mayBeAmong(stateOf(tid)) && Clock::now() < limit) {
    std::this_thread::sleep_for(kStep);
  }
}

}  // namespace chaperone
