#include "arch/linux/host/sleep_clock.h"

#include <sched.h>
#include <unistd.h>

#include <ctime>

#include "arch/linux/host/proc_files.h"

namespace chaperone {
namespace {

constexpr std::size_t kProcessorField = 39 - 3;  // of statFields()

// When the thread last ran, by the clock of the processor that it ran on.
std::optional<std::chrono::nanoseconds> lastRun(std::string_view statistics) {
  const std::string_view field = fieldOf(statistics, "se.exec_start");
  const std::optional<std::uint64_t> milliseconds = numberAt(field);
  const std::optional<std::uint64_t> rest = numberAt(field.substr(field.find('.') + 1));
  if (!milliseconds || !rest) {
    return std::nullopt;
  }
  return std::chrono::milliseconds(*milliseconds) + std::chrono::nanoseconds(*rest);
}

// Each processor's clock leaves out the time stolen from it, so we must go there to read it.
std::optional<std::chrono::nanoseconds> clockOf(std::uint64_t processor) {
  cpu_set_t own;
  cpu_set_t there;
  CPU_ZERO(&there);
  CPU_SET(processor, &there);
  if (::sched_getaffinity(0, sizeof own, &own) != 0 ||
      ::sched_setaffinity(0, sizeof there, &there) != 0) {
    return std::nullopt;
  }
  timespec unused{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &unused);  // brings our statistics up to date
  const auto now = lastRun(readProcFile(::gettid(), "sched"));
  ::sched_setaffinity(0, sizeof own, &own);
  return now;
}

}  // namespace

std::optional<SleepStart> findSleepStart(int tid) {
  const std::string statistics = readProcFile(tid, "sched");
  const std::string fields = statFields(tid);
  const auto then = lastRun(statistics);
  const auto switches = numberAt(fieldOf(statistics, "nr_voluntary_switches"));
  const auto processor = numberAt(fields, kProcessorField);
  if (!then || !switches || !processor || !fields.starts_with('S')) {
    return std::nullopt;
  }
  const auto now = clockOf(*processor);
  if (!now || *now < *then) {
    return std::nullopt;
  }
  return SleepStart{Clock::now() - (*now - *then), *switches};
}

std::optional<std::uint64_t> voluntarySwitches(int tid) {
  return statusNumber(tid, "voluntary_ctxt_switches");
}

}  // namespace chaperone
