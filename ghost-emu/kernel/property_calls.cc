// The limits, groups and settings of a process, and the facts about its machine.

#include <linux/capability.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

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
  if (given != 0) {
    call.import(layout, given, wanted.data());
    std::ranges::replace(wanted, infinity, RLIM_INFINITY);
    // It would count the reservation, and so stop the emulator.
    if (resource == RLIMIT_AS && wanted[0] != RLIM_INFINITY) {
      return -EPERM;
    }
  }
  const rlimit asked{wanted[0], wanted[1]};
  const rlimit* change = given != 0 ? &asked : nullptr;
  const bool isOwnCore = resource == RLIMIT_CORE && (pid == 0 || ::tgkill(::getpid(), pid, 0) == 0);
  rlimit found{};
  const Result result = isOwnCore ? call.process->coreLimit.change(change, found)
                                  : call.host(SYS_prlimit64, pid, resource, change, &found);
  if (result == 0 && into != 0) {
    const std::array<rlim_t, 2> old{std::min(found.rlim_cur, infinity),
                                    std::min(found.rlim_max, infinity)};
    call.deliver(layout, old.data(), into);
  }
  return result;
}

Result getLimit(GuestCall& call) {
  return call.arguments[1] == 0 ? -EFAULT
                                : limit(call, 0, call.nextInt(), 0, call.arguments[1], call.is64());
}

Result setLimit(GuestCall& call) {
  return call.arguments[1] == 0 ? -EFAULT
                                : limit(call, 0, call.nextInt(), call.arguments[1], 0, call.is64());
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
  if (number == SYS_sched_getaffinity && call.arguments[1] % call.wordSize() != 0) {
    return -EINVAL;
  }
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
    case PR_GET_PDEATHSIG:
    case PR_GET_CHILD_SUBREAPER: {
      int answer = 0;
      const Result result = call.host(SYS_prctl, option, &answer);
      answer = option == PR_GET_PDEATHSIG ? guestSignal(answer) : answer;
      call.deliver("w", &answer, value);
      return result;
    }
    case PR_GET_SECCOMP:
    case PR_GET_SECUREBITS:
    case PR_SET_SECUREBITS:
    case PR_GET_TIMERSLACK:
    case PR_SET_TIMERSLACK:
    case PR_GET_THP_DISABLE:
    case PR_SET_THP_DISABLE:
    case PR_CAP_AMBIENT:
    case PR_GET_DUMPABLE:
    case PR_SET_DUMPABLE:
    case PR_GET_KEEPCAPS:
    case PR_SET_KEEPCAPS:
    case PR_GET_NO_NEW_PRIVS:
    case PR_SET_NO_NEW_PRIVS:
    case PR_SET_CHILD_SUBREAPER:
    case PR_CAPBSET_READ:
    case PR_CAPBSET_DROP:
      return call.host(SYS_prctl, option, value, call.arguments[2], call.arguments[3],
                       call.arguments[4]);
    default:
      return -EINVAL;
  }
}

template <long number>
Result capabilities(GuestCall& call) {
  const std::uint64_t headerAddress = call.nextWord();
  const std::uint64_t address = call.nextWord();
  __user_cap_header_struct header{};
  call.import("ww", headerAddress, &header);
  const std::uint32_t version = header.version;
  const bool isWide =
      version == _LINUX_CAPABILITY_VERSION_2 || version == _LINUX_CAPABILITY_VERSION_3;
  const std::string_view layout = isWide ? "wwwwww" : "www";
  std::array<__user_cap_data_struct, 2> sets{};
  if (number == SYS_capset && (isWide || version == _LINUX_CAPABILITY_VERSION_1)) {
    call.import(layout, address, sets.data());
  }
  const Result result = call.host(number, &header, address != 0 ? sets.data() : nullptr);
  if (header.version != version) {  // the kernel names the one that it prefers
    call.deliver("w", &header.version, headerAddress);
  }
  if (number == SYS_capget && result == 0 && address != 0) {
    call.deliver(layout, sets.data(), address);
  }
  return result;
}

// SPARC's kernel hides PER_LINUX32, and keeps it when PER_LINUX is asked for.
Result changePersonality(GuestCall& call) {
  auto wanted = static_cast<std::uint32_t>(call.nextWord());
  const Result old = call.host(SYS_personality, UINT32_MAX);
  const bool isNarrow = old >= 0 && (old & PER_MASK) == PER_LINUX32;
  wanted |= isNarrow && (wanted & PER_MASK) == PER_LINUX ? PER_LINUX32 : 0;
  const Result result = call.host(SYS_personality, wanted);
  return result >= 0 && isNarrow ? result & ~PER_LINUX32 : result;
}

Result changeNiceness(GuestCall& call) {
  constexpr int kRange = 40;
  const Result inverted = call.host(SYS_getpriority, PRIO_PROCESS, 0);  // 20 - nice
  const Result result =
      call.host(SYS_setpriority, PRIO_PROCESS, 0,
                (kRange / 2) - inverted + std::clamp(call.nextInt(), -kRange, kRange));
  return result == -EACCES ? -EPERM : result;
}

Result getDomainName(GuestCall& call) {
  utsname names{};
  call.host(SYS_uname, &names);
  const std::uint64_t into = call.nextWord();
  const std::string_view name(names.domainname, std::strlen(names.domainname) + 1);
  if (std::cmp_less(call.nextInt(), name.size())) {
    return -EINVAL;
  }
  call.write(into, name);
  return 0;
}

Result describeSystem(GuestCall& call) {
  utsname names{};
  const Result result = call.host(SYS_uname, &names);
  if (result == 0) {
    // Under PER_LINUX32, the host names its own 32-bit processor.
    const bool isWide = std::string_view(names.machine).ends_with("64");
    std::strncpy(names.machine, isWide ? "sparc64" : "sparc", sizeof names.machine);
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
    {161, affinity<SYS_sched_getaffinity>},
    {160, affinity<SYS_sched_setaffinity>},
    {21, capabilities<SYS_capget>},
    {22, capabilities<SYS_capset>},
    {191, changePersonality},
    {34, changeNiceness},
    {162, getDomainName},
    {147, controlProcess},
    {189, describeSystem},
    {214, describeLoad},
};

}  // namespace

std::span<const CallRow> propertyCalls() { return kPropertyCalls; }

}  // namespace chaperone::ghost
