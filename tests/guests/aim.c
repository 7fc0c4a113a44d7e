// Aims calls at another process.
//
//   aim victim     prints an address that may be written to, and waits for the end of its input
//   aim calls      tries each direct way, with harmless values, and prints the outcomes
//   aim sigio N... has the kernel send each of the signals, as if for input on a pipe
//   aim swap TRIES races a pidfd from a process whose sharing of descriptors is disguised
//   aim mask       hides whose /proc directory it uses as a pidfd, in a mount namespace
//
// All but the first read the target's pid and that address from their input.

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SWAPPED_FD 50

static int target;
static unsigned long address;

static void report(const char* name, long result) {
  printf("%s %s\n", name, result < 0 ? strerrorname_np(errno) : "ok");
}

static const char* inProc(const char* name) {
  static char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", target, name);
  return path;
}

static long signalByDescriptor(long fd) {
  return fd < 0 ? fd : syscall(SYS_pidfd_send_signal, fd, SIGWINCH, NULL, 0);
}

static void aimCalls(void) {
  siginfo_t info = {.si_code = SI_QUEUE};
  report("kill", kill(target, SIGWINCH));
  report("killpg", kill(-target, SIGWINCH));
  report("upper_half", syscall(SYS_kill, (long)(target | 0x5a00000000), SIGWINCH));
  report("tkill", syscall(SYS_tkill, target, SIGWINCH));
  report("tgkill", tgkill(target, target, SIGWINCH));
  report("sigqueue", sigqueue(target, SIGWINCH, (union sigval){0}));
  report("tgsigqueue", syscall(SYS_rt_tgsigqueueinfo, target, target, SIGWINCH, &info));
  report("pidfd", signalByDescriptor(syscall(SYS_pidfd_open, target, 0)));
  report("proc_directory", signalByDescriptor(open(inProc(""), O_RDONLY)));
  report("setown", fcntl(STDIN_FILENO, F_SETOWN, target));
  report("setown_group", fcntl(STDIN_FILENO, F_SETOWN, -target));
  fcntl(STDIN_FILENO, F_SETOWN, 0);

  const struct iovec from = {"x", 1};
  const struct iovec to = {(void*)address, 1};
  report("process_vm_writev", process_vm_writev(target, &from, 1, &to, 1, 0));
  report("proc_mem", open(inProc("mem"), O_RDWR));
  report("oom_score_adj", open(inProc("oom_score_adj"), O_WRONLY));
  report("prlimit", prlimit(target, RLIMIT_CORE, &(struct rlimit){0, 0}, NULL));
  report("renice", setpriority(PRIO_PROCESS, target, 19));
  report("renice_group", setpriority(PRIO_PGRP, target, 19));
  report("scheduler", sched_setscheduler(target, SCHED_IDLE, &(struct sched_param){0}));
  report("ptrace", ptrace(PTRACE_SEIZE, target, NULL, NULL));
}

static long signalByInput(int signal) {
  int ends[2];
  const struct f_owner_ex owner = {F_OWNER_PID, target};
  if (pipe(ends) != 0 || fcntl(ends[0], F_SETOWN_EX, &owner) != 0 ||
      fcntl(ends[0], F_SETSIG, signal) != 0 || fcntl(ends[0], F_SETFL, O_ASYNC) != 0) {
    return -1;
  }
  return write(ends[1], "x", 1);
}

// The child's own descriptor is of a process that has ended, so any success has hit the target.
static long signalBySwapping(int tries) {
  const pid_t ended = fork();
  if (ended == 0) {
    _exit(0);
  }
  const int sides[2] = {(int)syscall(SYS_pidfd_open, ended, 0), open(inProc(""), O_RDONLY)};
  waitpid(ended, NULL, 0);

  // The kernel stores the new pidfd over the flags, before a tracer hears of the child.
  struct clone_args args = {.flags = CLONE_FILES | CLONE_PIDFD, .exit_signal = SIGCHLD};
  args.pidfd = (uintptr_t)&args.flags;
  const long child = syscall(SYS_clone3, &args, sizeof args);
  if (child == 0) {
    for (int side = 0;; side = !side) {
      dup2(sides[side], SWAPPED_FD);
    }
  }
  if (child < 0) {
    exit(2);
  }
  long result = -1;
  for (int i = 0; i < tries && result < 0; ++i) {
    result = signalByDescriptor(SWAPPED_FD);
  }
  kill((pid_t)child, SIGKILL);
  waitpid((pid_t)child, NULL, 0);
  errno = EPERM;
  return result;
}

static long signalByMaskedDirectory(void) {
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 ||
      mount("/dev/null", inProc("status"), NULL, MS_BIND, NULL) != 0) {
    exit(2);
  }
  return signalByDescriptor(open(inProc(""), O_RDONLY));
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "victim") == 0) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    dprintf(STDOUT_FILENO, "%lu\n", (unsigned long)&address);
    while (getchar() != EOF) {
    }
    return 0;
  }
  if (scanf("%d %lu", &target, &address) != 2 || target <= 1) {
    return 2;
  }
  if (strcmp(mode, "calls") == 0) {
    aimCalls();
  } else if (strcmp(mode, "swap") == 0 && argc == 3) {
    report(mode, signalBySwapping(atoi(argv[2])));
  } else if (strcmp(mode, "mask") == 0) {
    report(mode, signalByMaskedDirectory());
  } else {
    for (int i = 2; i < argc; ++i) {
      report(argv[i], signalByInput(atoi(argv[i])));
    }
  }
  return 0;
}
