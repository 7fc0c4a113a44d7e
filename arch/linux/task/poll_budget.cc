#include "arch/linux/task/poll_budget.h"

#include <fcntl.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "arch/linux/host/proc_files.h"
#include "runtime/base/fast_paths.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kLongestPoll = 100us;
constexpr Clock::duration kSampleInterval = 500us;

}  // namespace

Clock::time_point PollBudget::limit(Clock::time_point now) {
  return credit_ > 0 && isOn(FastPath::Polling) && hasIdleProcessor(now) ? now + kLongestPoll : now;
}

void PollBudget::note(Clock::duration wait) {
  credit_ = std::clamp(credit_ + (wait <= kLongestPoll ? 1 : -1), 0, kMostCredit);
}

bool PollBudget::hasIdleProcessor(Clock::time_point now) {
  if (now < nextSample_) {
    return wasIdle_;
  }
  nextSample_ = now + kSampleInterval;
  if (processors_ == 0) {
    cpu_set_t allowed;
    processors_ = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? static_cast<std::uint64_t>(CPU_COUNT(&allowed))
                      : 1;
    load_ = Descriptor(::open("/proc/loadavg", O_RDONLY | O_CLOEXEC));
  }
  // The fourth field starts with the number of runnable threads, among which we are.
  std::array<char, 128> text{};
  const bool isRead = processors_ > 1 && ::pread(load_.get(), text.data(), text.size() - 1, 0) > 0;
  const std::string_view load = text.data();
  wasIdle_ =
      isRead && numberAt(load.substr(0, load.find('/')), 3).value_or(UINT64_MAX) <= processors_;
  return wasIdle_;
}

}  // namespace chaperone
