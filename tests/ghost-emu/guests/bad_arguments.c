// Makes calls with a bad descriptor, name or pointer, and prints each error.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "parts.h"

// A letter for each argument: f is a descriptor, d a directory's, s a socket's, i a pidfd, n a name
// and p a pointer. L is a level, O an option, and a digit itself. Each small letter in turn is bad.
struct Call {
  const char* name;
  long number;
  const char* arguments;
};

#define ROW(name, arguments) {#name, SYS_##name, arguments}

// clang-format off
static const struct Call kCalls[] = {
    ROW(read, "fp1"), ROW(write, "fp1"), ROW(pread64, "fp100"), ROW(pwrite64, "fp100"),
    ROW(readv, "fp1"), ROW(writev, "fp1"), ROW(preadv, "fp100"), ROW(pwritev, "fp100"),
    ROW(preadv2, "fp1000"), ROW(pwritev2, "fp1000"), ROW(vmsplice, "fp10"), ROW(lseek, "f00"),
    ROW(sendfile, "ffp1"), ROW(splice, "fpfp10"), ROW(tee, "ff10"), ROW(copy_file_range, "fpfp10"),
    ROW(dup, "f"), ROW(fsync, "f"), ROW(fdatasync, "f"), ROW(flock, "f8"), ROW(fcntl, "f1"),
    ROW(ftruncate, "f9"), ROW(fchmod, "f7"), ROW(fchdir, "d"), ROW(fstat, "fp"), ROW(fstatfs, "fp"),
    ROW(getdents64, "dp9"), ROW(pipe2, "p0"), ROW(ioctl, "f00"), ROW(mmap, "0912f0"),
    ROW(open, "n0"), ROW(openat, "dn0"), ROW(access, "n0"), ROW(faccessat, "dn0"),
    ROW(faccessat2, "dn00"), ROW(stat, "np"), ROW(lstat, "np"), ROW(statfs, "np"),
    ROW(statx, "dn00p"), ROW(readlink, "np9"), ROW(readlinkat, "dnp9"), ROW(link, "nn"),
    ROW(linkat, "dndn0"), ROW(symlink, "nn"), ROW(symlinkat, "ndn"), ROW(rename, "nn"),
    ROW(renameat, "dndn"), ROW(renameat2, "dndn0"), ROW(mkdir, "n0"), ROW(mkdirat, "dn0"),
    ROW(rmdir, "n"), ROW(unlinkat, "dn1"), ROW(mknodat, "dn00"), ROW(chdir, "n"), ROW(getcwd, "p1"),
    ROW(truncate, "n9"), ROW(chmod, "n7"), ROW(fchmodat, "dn7"), ROW(utime, "np"), ROW(utimes, "np"),
    ROW(futimesat, "dnp"), ROW(utimensat, "dnp0"), ROW(getxattr, "nnp9"), ROW(fgetxattr, "fnp9"),
    ROW(setxattr, "nnp10"), ROW(listxattr, "n00"), ROW(removexattr, "nn"), ROW(memfd_create, "n0"),
    ROW(execve, "n00"), ROW(execveat, "dn000"), ROW(inotify_add_watch, "fn1"),
    ROW(inotify_rm_watch, "f1"), ROW(signalfd4, "fp80"), ROW(timerfd_gettime, "fp"),
    ROW(timerfd_settime, "f0pp"), ROW(epoll_ctl, "f1sp"), ROW(epoll_wait, "fp10"), ROW(poll, "p10"),
    ROW(ppoll, "00pp8"), ROW(pselect6, "1000pp"), ROW(pidfd_send_signal, "i0p0"), ROW(pidfd_getfd, "f00"),
    ROW(bind, "sp2"), ROW(connect, "sp2"), ROW(listen, "s1"), ROW(accept4, "spp0"),
    ROW(getsockname, "spp"), ROW(getpeername, "spp"), ROW(sendto, "sp1000"), ROW(recvfrom, "sp10pp"),
    ROW(sendmsg, "sp0"), ROW(recvmsg, "sp0"), ROW(sendmmsg, "sp10"), ROW(recvmmsg, "sp10p"),
    ROW(setsockopt, "sLOp4"), ROW(getsockopt, "sLOpp"), ROW(socketpair, "110p"),
    ROW(rt_sigprocmask, "1pp8"), ROW(rt_sigpending, "p8"), ROW(rt_sigtimedwait, "p0p8"),
    ROW(sigaltstack, "0p"), ROW(nanosleep, "p0"), ROW(clock_nanosleep, "10p0"),
    ROW(clock_gettime, "1p"), ROW(clock_getres, "1p"), ROW(gettimeofday, "pp"), ROW(getitimer, "0p"),
    ROW(setitimer, "0pp"), ROW(timer_create, "1pp"), ROW(times, "p"), ROW(getrusage, "0p"),
    ROW(getrlimit, "0p"), ROW(prlimit64, "000p"), ROW(uname, "p"), ROW(sysinfo, "p"),
    ROW(getcpu, "pp"), ROW(getrandom, "p10"), ROW(sched_getparam, "0p"), ROW(sched_setparam, "0p"),
    ROW(sched_getaffinity, "08p"), ROW(sched_setaffinity, "08p"), ROW(sched_rr_get_interval, "0p"),
    ROW(capget, "pp"), ROW(get_robust_list, "0pp"), ROW(futex, "p01p"), ROW(wait4, "0p1p"),
    ROW(waitid, "00p5p")};
// clang-format on

static int file, directory, endpoint, self;

static long argument(char letter, int isBad) {
  static long zeros[128];
  memset(zeros, 0, sizeof zeros);
  // clang-format off
  switch (letter) {
    case 'f': return isBad ? 999 : file;
    case 'd': return isBad ? 999 : directory;
    case 's': return isBad ? 999 : endpoint;
    case 'i': return isBad ? 999 : self;
    case 'L': return SOL_SOCKET;
    case 'O': return SO_KEEPALIVE;
    case 'n': return isBad ? 8 : (long)"missing/name";
    case 'p': return isBad ? 8 : (long)zeros;
    default: return letter - '0';
  }
  // clang-format on
}

int main(void) {
  directory = open(".", O_RDONLY);
  file = open(".", O_TMPFILE | O_RDWR, 0600);
  endpoint = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  self = (int)syscall(SYS_pidfd_open, getpid(), 0);
  MUST(ftruncate(file, 100) == 0);
  for (const struct Call* call = kCalls; call < kCalls + (sizeof kCalls / sizeof *kCalls); ++call) {
    for (int bad = 0; call->arguments[bad] != '\0'; ++bad) {
      if (call->arguments[bad] < 'a') {
        continue;
      }
      long given[6] = {0};
      for (int i = 0; call->arguments[i] != '\0'; ++i) {
        given[i] = argument(call->arguments[i], i == bad);
      }
      const long result =
          syscall(call->number, given[0], given[1], given[2], given[3], given[4], given[5]);
      printf("%s %d: %s\n", call->name, bad, result == -1 ? strerrorname_np(errno) : "ok");
    }
  }
  return 0;
}
