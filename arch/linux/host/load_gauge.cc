#include "arch/linux/host/load_gauge.h"

#include <fcntl.h>
#include <sched.h>

#include <array>
#include <string_view>

#include "arch/linux/host/proc_files.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kSampleInterval = 500us;

}  // namespace

bool LoadGauge::hasIdleProcessor() {
  const Clock::time_point now = Clock::now();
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
