// The calls that need only their arguments converted. A signature has a word for each argument:
//
//   i, l, u   an int, a long, an unsigned long      f   a descriptor
//   q         64 bits, in two registers if need be  g   a signal
//   p         a name that the sysroot may have      o   flags of open(2)
//   P         the same, where a last link stays     s   p or P, as the flags after it say
//   n         any other string, or null             b   a buffer, whose size follows
//   <L, >L    a structure with layout L to read or to write, or null; !L is written on EINTR
//   _         an argument that the host does not take
//   C, =N     AT_FDCWD or a number, which only the host takes

#include <fcntl.h>

#include <charconv>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {
namespace {

constexpr CallRow plain(int number, int host, const char* signature, Abis abis = Abis::Both) {
  return {number, nullptr, Sleep::Never, abis, host, signature};
}
constexpr CallRow narrow(int number, int host, const char* signature) {
  return plain(number, host, signature, Abis::Only32);
}
constexpr CallRow sleeping(int number, int host, const char* signature,
                           Sleep sleep = Sleep::Restarts) {
  return {number, nullptr, sleep, Abis::Both, host, signature};
}

// clang-format off
constexpr CallRow kPlainCalls[] = {
    // Descriptors.
    plain(6, SYS_close, "f"),
    plain(41, SYS_dup, "f"),
    plain(320, SYS_dup3, "f f o"),
    plain(321, SYS_pipe2, ">ww o"),
    plain(95, SYS_fsync, "f"),
    plain(253, SYS_fdatasync, "f"),
    plain(36, SYS_sync, ""),
    plain(335, SYS_syncfs, "f"),
    plain(255, SYS_sync_file_range, "f q q i"),
    plain(130, SYS_ftruncate, "f l"),
    narrow(84, SYS_ftruncate, "f q"),
    plain(314, SYS_fallocate, "f i q q"),
    plain(205, SYS_readahead, "f q u"),
    plain(209, SYS_fadvise64, "f q u i"),
    plain(210, SYS_fadvise64, "f q q i"),
    sleeping(131, SYS_flock, "f i"),
    sleeping(280, SYS_tee, "f f u i"),
    plain(348, SYS_memfd_create, "n i"),
    plain(319, SYS_epoll_create1, "o"),
    plain(152, SYS_inotify_add_watch, "f n i"),
    plain(156, SYS_inotify_rm_watch, "f i"),
    plain(434, SYS_pidfd_open, "i o"),
    plain(315, SYS_timerfd_settime, "f i <tntn >tntn"),
    plain(316, SYS_timerfd_gettime, "f >tntn"),

    // Names.
    plain(33, SYS_faccessat, "C p i"),
    plain(296, SYS_faccessat, "f p i"),
    plain(439, SYS_faccessat2, "f p i i"),
    plain(9, SYS_linkat, "C n C n =0"),
    plain(292, SYS_linkat, "f n f n i"),
    plain(57, SYS_symlinkat, "n C n"),
    plain(293, SYS_symlinkat, "n f n"),
    plain(10, SYS_unlinkat, "C n =0"),
    plain(137, SYS_unlinkat, "C n =512"),
    plain(290, SYS_unlinkat, "f n i"),
    plain(128, SYS_renameat, "C n C n"),
    plain(291, SYS_renameat, "f n f n"),
    plain(345, SYS_renameat2, "f n f n i"),
    plain(136, SYS_mkdirat, "C n i"),
    plain(285, SYS_mkdirat, "f n i"),
    plain(14, SYS_mknodat, "C n i i"),
    plain(286, SYS_mknodat, "f n i i"),
    plain(129, SYS_truncate, "n l"),
    narrow(77, SYS_truncate, "n q"),
    plain(12, SYS_chdir, "n"),
    plain(176, SYS_fchdir, "f"),
    plain(61, SYS_chroot, "n"),
    plain(119, SYS_getcwd, "b u"),

    // Attributes.
    plain(60, SYS_umask, "i"),
    plain(15, SYS_fchmodat, "C n i"),
    plain(295, SYS_fchmodat, "f n i"),
    plain(124, SYS_fchmod, "f i"),
    plain(13, SYS_fchownat, "C n i i =0", Abis::Only64),
    narrow(35, SYS_fchownat, "C n i i =0"),
    plain(16, SYS_fchownat, "C n i i =256", Abis::Only64),
    narrow(31, SYS_fchownat, "C n i i =256"),
    plain(123, SYS_fchown, "f i i", Abis::Only64),
    narrow(32, SYS_fchown, "f i i"),
    plain(287, SYS_fchownat, "f n i i i"),
    plain(310, SYS_utimensat, "f n <tntn i"),
    plain(360, SYS_statx, "f s i i >wwqwwwhhqqqqqwwqwwqwwqwwwwwwqwwqqqqqqqqqqqq"),
    plain(157, SYS_statfs, "p >LLLLLLLwwLLLLLLL"),
    plain(158, SYS_fstatfs, "f >LLLLLLLwwLLLLLLL"),
    plain(234, SYS_statfs, "p _ >LLqqqqqwwLLLLLLL"),
    plain(235, SYS_fstatfs, "f _ >LLqqqqqwwLLLLLLL"),
    plain(169, SYS_setxattr, "n n b u i"),
    plain(170, SYS_lsetxattr, "n n b u i"),
    plain(171, SYS_fsetxattr, "f n b u i"),
    plain(172, SYS_getxattr, "p n b u"),
    plain(173, SYS_lgetxattr, "P n b u"),
    plain(177, SYS_fgetxattr, "f n b u"),
    plain(178, SYS_listxattr, "p b u"),
    plain(179, SYS_llistxattr, "P b u"),
    plain(180, SYS_flistxattr, "f b u"),
    plain(181, SYS_removexattr, "n n"),
    plain(182, SYS_lremovexattr, "n n"),
    plain(186, SYS_fremovexattr, "f n"),

    // Identity. A 32-bit program's calls with 16-bit ids are left out.
    plain(20, SYS_getpid, ""),
    plain(197, SYS_getppid, ""),
    plain(143, SYS_gettid, ""),
    plain(81, SYS_getpgid, "=0"),
    plain(224, SYS_getpgid, "i"),
    plain(185, SYS_setpgid, "i i"),
    plain(252, SYS_getsid, "i"),
    plain(175, SYS_setsid, ""),
    plain(24, SYS_getuid, ""), narrow(44, SYS_getuid, ""),
    plain(47, SYS_getgid, ""), narrow(53, SYS_getgid, ""),
    plain(49, SYS_geteuid, ""), narrow(69, SYS_geteuid, ""),
    plain(50, SYS_getegid, ""), narrow(70, SYS_getegid, ""),
    plain(23, SYS_setuid, "i", Abis::Only64), narrow(87, SYS_setuid, "i"),
    plain(46, SYS_setgid, "i", Abis::Only64), narrow(89, SYS_setgid, "i"),
    plain(126, SYS_setreuid, "i i", Abis::Only64), narrow(72, SYS_setreuid, "i i"),
    plain(127, SYS_setregid, "i i", Abis::Only64), narrow(112, SYS_setregid, "i i"),
    plain(228, SYS_setfsuid, "i", Abis::Only64), narrow(91, SYS_setfsuid, "i"),
    plain(229, SYS_setfsgid, "i", Abis::Only64), narrow(94, SYS_setfsgid, "i"),
    plain(108, SYS_setresuid, "i i i"),
    plain(109, SYS_getresuid, ">w >w >w"),
    plain(110, SYS_setresgid, "i i i"),
    plain(111, SYS_getresgid, ">w >w >w"),

    // Scheduling and accounting.
    plain(96, SYS_setpriority, "i i i"),
    plain(100, SYS_getpriority, "i i"),
    plain(241, SYS_sched_setparam, "i <w"),
    plain(242, SYS_sched_getparam, "i >w"),
    plain(243, SYS_sched_setscheduler, "i i <w"),
    plain(244, SYS_sched_getscheduler, "i"),
    plain(245, SYS_sched_yield, ""),
    plain(246, SYS_sched_get_priority_max, "i"),
    plain(247, SYS_sched_get_priority_min, "i"),
    plain(248, SYS_sched_rr_get_interval, "i >tn"),
    plain(196, SYS_ioprio_set, "i i i"),
    plain(218, SYS_ioprio_get, "i i"),
    plain(351, SYS_membarrier, "i i i"),
    plain(308, SYS_getcpu, ">w >w"),
    plain(43, SYS_times, ">llll"),
    plain(117, SYS_getrusage, "i >lulullllllllllllll"),
    sleeping(347, SYS_getrandom, "b u i"),

    // Time.
    plain(256, SYS_clock_settime, "i <tn"),
    plain(258, SYS_clock_getres, "i >tn"),
    sleeping(249, SYS_nanosleep, "<tn !tn", Sleep::Fails),
    sleeping(259, SYS_clock_nanosleep, "i i <tn !tn", Sleep::Fails),
    plain(83, SYS_setitimer, "i <lulu >lulu"),
    plain(86, SYS_getitimer, "i >lulu"),
    plain(262, SYS_timer_settime, "i i <tntn >tntn"),
    plain(263, SYS_timer_gettime, "i >tntn"),
    plain(264, SYS_timer_getoverrun, "i"),
    plain(265, SYS_timer_delete, "i"),

    // Signals.
    plain(37, SYS_kill, "i g"),
    plain(187, SYS_tkill, "i g"),
    plain(211, SYS_tgkill, "i i g"),
    {29, nullptr, Sleep::Fails, Abis::Only32, SYS_ppoll, "=0 =0 =0 =0"},
};
// clang-format on

// The host's copy of one argument.
struct Staged {
  std::string text;
  std::string_view word;
  std::uint64_t address = 0;
  std::array<std::uint64_t, 32> structure;
};

// For a bad address the host gets one too, so that it chooses among the call's errors.
const void* stage(const GuestCall& call, Staged& staged) try {
  if (staged.word == "n") {
    return (staged.text = call.string(staged.address)).c_str();
  }
  staged.structure.fill(0);
  if (staged.word.starts_with('<')) {
    call.import(staged.word.substr(1), staged.address, staged.structure.data());
  }
  return staged.structure.data();
} catch (const CallError& error) {
  if (error.code != EFAULT) {
    throw;
  }
  return call.memory->base() + call.memory->size();  // the guard
}

std::uint64_t convert(GuestCall& call, Staged& staged) {
  const auto pointer = [](const void* host) { return reinterpret_cast<std::uint64_t>(host); };
  std::uint64_t number = 0;
  // clang-format off
  switch (staged.word.front()) {
    case 'i': return call.nextInt();
    case 'l': return call.nextLong();
    case 'u': return call.nextWord();
    case 'q': return call.nextWide();
    case 'f': return call.nextDescriptor();
    case 'g': return hostSignal(call.nextInt());
    case 'o': return checkedOpenFlags(call.nextWord());
    case 'C': return AT_FDCWD;
    case 'p': return pointer((staged.text = call.nextPath()).c_str());
    case 'P': return pointer((staged.text = call.nextPath(false)).c_str());
    case 's':
      staged.text = call.nextString();
      number = GuestCall(call).nextWord() & AT_SYMLINK_NOFOLLOW;
      return pointer((staged.text = call.hostPath(staged.text, number == 0)).c_str());
    case 'b':
      number = call.nextWord();
      return pointer(call.buffer(number, GuestCall(call).nextWord()));
    case '=':
      std::from_chars(staged.word.begin() + 1, staged.word.end(), number);
      return number;
    default: break;
  }
  // clang-format on
  staged.address = call.nextWord();
  if (staged.address == 0) {
    return 0;
  }
  return pointer(stage(call, staged));
}

}  // namespace

std::span<const CallRow> plainCalls() { return kPlainCalls; }

Result performPlainCall(GuestCall& call, long hostNumber, std::string_view signature) {
  std::array<Staged, 6> staged;
  GuestCall::Arguments values{};
  for (std::size_t count = 0; !signature.empty();) {
    const std::string_view word = signature.substr(0, signature.find(' '));
    signature.remove_prefix(std::min(word.size() + 1, signature.size()));
    if (word == "_") {
      call.nextWord();
    } else {
      staged.at(count).word = word;
      values.at(count) = convert(call, staged[count]);
      ++count;
    }
  }
  const Result result = call.hostCall(hostNumber, values);
  for (const Staged& output : staged) {
    if (output.address != 0 && ((result >= 0 && output.word.starts_with('>')) ||
                                (result == -EINTR && output.word.starts_with('!')))) {
      call.deliver(output.word.substr(1), output.structure.data(), output.address);
    }
  }
  return result;
}

}  // namespace chaperone::ghost
