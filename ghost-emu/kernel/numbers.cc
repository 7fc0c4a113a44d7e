#include "ghost-emu/kernel/numbers.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace chaperone::ghost {
namespace {

// The host's errno for each of the guest's, from the first that differs; 0 where it has none.
constexpr int kFirstOwnErrno = 36;
// clang-format off
constexpr std::array<int, 100> kHostErrnos{
    EINPROGRESS, EALREADY, ENOTSOCK, EDESTADDRREQ, EMSGSIZE, EPROTOTYPE, ENOPROTOOPT,
    EPROTONOSUPPORT, ESOCKTNOSUPPORT, EOPNOTSUPP, EPFNOSUPPORT, EAFNOSUPPORT, EADDRINUSE,
    EADDRNOTAVAIL, ENETDOWN, ENETUNREACH, ENETRESET, ECONNABORTED, ECONNRESET, ENOBUFS, EISCONN,
    ENOTCONN, ESHUTDOWN, ETOOMANYREFS, ETIMEDOUT, ECONNREFUSED, ELOOP, ENAMETOOLONG, EHOSTDOWN,
    EHOSTUNREACH, ENOTEMPTY, 0, EUSERS, EDQUOT, ESTALE, EREMOTE, ENOSTR, ETIME, ENOSR, ENOMSG,
    EBADMSG, EIDRM, EDEADLK, ENOLCK, ENONET, 0, ENOLINK, EADV, ESRMNT, ECOMM, EPROTO, EMULTIHOP,
    EDOTDOT, EREMCHG, ENOSYS, ESTRPIPE, EOVERFLOW, EBADFD, ECHRNG, EL2NSYNC, EL3HLT, EL3RST,
    ELNRNG, EUNATCH, ENOCSI, EL2HLT, EBADE, EBADR, EXFULL, ENOANO, EBADRQC, EBADSLT, 0, EBFONT,
    ELIBEXEC, ENODATA, ELIBBAD, ENOPKG, ELIBACC, ENOTUNIQ, ERESTART, EUCLEAN, ENOTNAM, ENAVAIL,
    EISNAM, EREMOTEIO, EILSEQ, ELIBMAX, ELIBSCN, ENOMEDIUM, EMEDIUMTYPE, ECANCELED, ENOKEY,
    EKEYEXPIRED, EKEYREVOKED, EKEYREJECTED, EOWNERDEAD, ENOTRECOVERABLE, ERFKILL, EHWPOISON};

// The same for signals. SIGEMT, which the host lacks, borrows the one that SPARC lacks.
constexpr std::array<int, 32> kHostSignals{
    0, SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGSTKFLT, SIGFPE, SIGKILL, SIGBUS,
    SIGSEGV, SIGSYS, SIGPIPE, SIGALRM, SIGTERM, SIGURG, SIGSTOP, SIGTSTP, SIGCONT, SIGCHLD, SIGTTIN,
    SIGTTOU, SIGIO, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGWINCH, SIGPWR, SIGUSR1, SIGUSR2};
// clang-format on

constexpr int kGuestNoDelay = 0x4;
constexpr std::array<NumberPair, 18> kOpenFlags{{
    {0x1, O_WRONLY},
    {0x2, O_RDWR},
    {0x8, O_APPEND},
    {0x40, O_ASYNC},
    {0x200, O_CREAT},
    {0x400, O_TRUNC},
    {0x800, O_EXCL},
    {0x2000, O_DSYNC},
    {0x4000, O_NONBLOCK},
    {0x8000, O_NOCTTY},
    {0x10000, O_DIRECTORY},
    {0x20000, O_NOFOLLOW},
    {0x100000, O_DIRECT},
    {0x200000, O_NOATIME},
    {0x400000, O_CLOEXEC},
    {0x800000, O_SYNC & ~O_DSYNC},
    {0x1000000, O_PATH},
    {0x2000000, O_TMPFILE & ~O_DIRECTORY},
}};

SignalSet renumber(SignalSet set, int (*translate)(int)) {
  SignalSet result = 0;
  for (; set != 0; set &= set - 1) {
    result |= signalBit(translate(__builtin_ctzll(set) + 1));
  }
  return result;
}

}  // namespace

int guestErrno(int host) {
  const auto* found = std::ranges::find(kHostErrnos, host);
  return host == 0 || found == kHostErrnos.end()
             ? host
             : kFirstOwnErrno + static_cast<int>(found - kHostErrnos.begin());
}

int guestSignal(int host) {
  const auto* found = std::ranges::find(kHostSignals, host);
  return found == kHostSignals.end() ? host : static_cast<int>(found - kHostSignals.begin());
}

int hostSignal(int guest) {
  return static_cast<unsigned>(guest) < kHostSignals.size() ? kHostSignals[guest] : guest;
}

SignalSet guestSignals(SignalSet host) { return renumber(host, guestSignal); }
SignalSet hostSignals(SignalSet guest) { return renumber(guest, hostSignal); }

int guestWaitStatus(int host) {
  if (WIFSTOPPED(host)) {
    return (host & ~0xff00) | guestSignal(WSTOPSIG(host)) << 8;
  }
  return WIFSIGNALED(host) ? (host & ~0x7f) | guestSignal(WTERMSIG(host)) : host;
}

int hostFlags(std::span<const NumberPair> table, std::uint64_t guest) {
  int host = 0;
  for (const NumberPair& flag : table) {
    host |= (guest & flag.guest) != 0 ? flag.host : 0;
  }
  return host;
}

int guestFlags(std::span<const NumberPair> table, int host) {
  int guest = 0;
  for (const NumberPair& flag : table) {
    guest |= (host & flag.host) != 0 ? flag.guest : 0;
  }
  return guest;
}

bool areOpenFlags(std::uint32_t guest) {
  return (guest & ~static_cast<std::uint32_t>(guestFlags(kOpenFlags, -1) | kGuestNoDelay)) == 0;
}

int hostOpenFlags(std::uint64_t guest) {
  return hostFlags(kOpenFlags, guest) | ((guest & kGuestNoDelay) != 0 ? O_NONBLOCK : 0);
}

int guestOpenFlags(int host) { return guestFlags(kOpenFlags, host); }

}  // namespace chaperone::ghost
