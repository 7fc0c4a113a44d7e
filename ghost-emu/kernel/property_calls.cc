// The limits, groups and settings of a process, and the facts about its machine.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <vector>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {
namespace {

Result limit(GuestCall& call, int pid, int resource, std::uint64_t given, std::uint64_t into,
             bool isWide) {
  constexpr int kGuestFiles = 6;
  constexpr int kGuestProcesses = 7;
  if (resource == kGuestFiles || resource == kGuestProcesses) {
    resource = resource == kGuestFiles ? RLIMIT_NOFILE : RLIMIT_NPROC;
  }
  const char* layout = isWide ? "qq" : "LL";
  const rlim_t infinity = isWide ? RLIM_INFINITY : INT32_MAX;
  std::array<rlim_t, 2> wanted{};
  std::array<rlim_t, 2> old{};
  if (given != 0) {
    call.import(layout, given, wanted.data());
    std::ranges::replace(wanted, infinity, RLIM_INFINITY);
    // It would count the reservation, and so stop the emulator.
    if (resource == RLIMIT_AS && wanted[0] != RLIM_INFINITY) {
      return -EPERM;
    }
  }
  const Result result =
      call.host(SYS_prlimit64, pid, resource, given != 0 ? wanted.data() : nullptr, old.data());
  if (result == 0 && into != 0) {
    old = {std::min(old[0], infinity), std::min(old[1], infinity)};
    call.deliver(layout, old.data(), into);
  }
  return result;
}

Result getLimit(GuestCall& call) {
  return limit(call, 0, call.nextInt(), 0, call.arguments[1], call.is64());
}

Result setLimit(GuestCall& call) {
  return limit(call, 0, call.nextInt(), call.arguments[1], 0, call.is64());
}

Result changeLimit(GuestCall& call) {
  const int pid = call.nextInt();
  return limit(call, pid, call.nextInt(), call.arguments[2], call.arguments[3], true);
}

template <long number>
Result groups(GuestCall& call) {
  const int count = call.nextInt();
  if (count < 0 || (number == SYS_setgroups && count > NGROUPS_MAX)) {
    return -EINVAL;
  }
  std::vector<gid_t> ids(std::min(count, NGROUPS_MAX));
  if (number == SYS_setgroups) {
    call.import(std::string(ids.size(), 'w'), call.nextWord(), ids.data());
  }
  const Result result = call.host(number, ids.size(), ids.data());
  if (number == SYS_getgroups && count > 0 && result > 0) {
    call.deliver(std::string(result, 'w'), ids.data(), call.nextWord());
  }
  return result;
}

template <long number>
Result affinity(GuestCall& call) {
  constexpr std::uint64_t kMaxSize = 1024;
  const int pid = call.nextInt();
  const std::size_t size = std::min(call.nextWord(), kMaxSize) & ~(call.wordSize() - 1);
  std::string bits =
      number == SYS_sched_setaffinity ? call.importBits(call.arguments[2], size) : "";
  bits.resize((size + sizeof(long) - 1) & ~(sizeof(long) - 1));
  const Result result = call.host(number, pid, bits.size(), bits.data());
  if (result <= 0) {
    return result;
  }
  bits.resize(std::min<std::size_t>(result, size));
  call.deliverBits(bits, call.arguments[2]);
  return static_cast<Result>(bits.size());
}

Result controlProcess(GuestCall& call) {
  constexpr std::size_t kNameSize = 16;
  const int option = call.nextInt();
  const std::uint64_t value = call.nextWord();
  switch (option) {
    case PR_SET_NAME:
      return call.host(SYS_prctl, option, call.string(value).c_str());
    case PR_GET_NAME:
      return call.host(SYS_prctl, option, call.buffer(value, kNameSize));
    case PR_SET_PDEATHSIG:
      return call.host(SYS_prctl, option, hostSignal(static_cast<int>(value)));
    case PR_GET_DUMPABLE:
    case PR_SET_DUMPABLE:
    case PR_GET_KEEPCAPS:
    case PR_SET_KEEPCAPS:
    case PR_GET_NO_NEW_PRIVS:
    case PR_SET_NO_NEW_PRIVS:
    case PR_SET_CHILD_SUBREAPER:
    case PR_CAPBSET_READ:
    case PR_CAPBSET_DROP:
      return call.host(SYS_prctl, option, value);
    default:
      return -EINVAL;
  }
}

Result describeSystem(GuestCall& call) {
  utsname names{};
  const Result result = call.host(SYS_uname, &names);
  if (result == 0) {
    std::strncpy(names.machine, "sparc64", sizeof names.machine);
    call.write(call.nextWord(), {reinterpret_cast<const char*>(&names), sizeof names});
  }
  return result;
}

Result describeLoad(GuestCall& call) {
  struct sysinfo info{};
  const Result result = call.host(SYS_sysinfo, &info);
  if (result == 0) {
    // In pages, the sizes fit into 32 bits.
    for (auto* size : {&info.totalram, &info.freeram, &info.sharedram, &info.bufferram,
                       &info.totalswap, &info.freeswap}) {
      *size = *size * info.mem_unit / kPageSize;
    }
    info.mem_unit = kPageSize;
    call.deliver("lLLLLLLLLLhhLLw", &info, call.nextWord());
  }
  return result;
}

constexpr CallRow kPropertyCalls[] = {
    {144, getLimit},
    {145, setLimit},
    {331, changeLimit},
    {79, groups<SYS_getgroups>, Sleep::Never, Abis::Only64},
    {115, groups<SYS_getgroups>, Sleep::Never, Abis::Only32},
    {80, groups<SYS_setgroups>, Sleep::Never, Abis::Only64},
    {82, groups<SYS_setgroups>, Sleep::Never, Abis::Only32},
    {260, affinity<SYS_sched_getaffinity>},
    {261, affinity<SYS_sched_setaffinity>},
    {147, controlProcess},
    {189, describeSystem},
    {214, describeLoad},
};

}  // namespace

std::span<const CallRow> propertyCalls() { return kPropertyCalls; }

}  // namespace chaperone::ghost
