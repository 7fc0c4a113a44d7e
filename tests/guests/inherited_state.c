// Prints what a program inherits across exec, to standard output or to the file named.

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_DESCRIPTORS 4096

static void printSignals(void) {
  sigset_t blocked;
  sigset_t pending;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  sigpending(&pending);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) {
      printf("ignored %d\n", number);
    }
    if (sigismember(&blocked, number) == 1) {
      printf("blocked %d\n", number);
    }
    if (sigismember(&pending, number) == 1) {
      printf("pending %d\n", number);
    }
  }
}

static void printProcess(void) {
  int subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
  struct itimerval timer;
  getitimer(ITIMER_REAL, &timer);
  cpu_set_t processors;
  sched_getaffinity(0, sizeof processors, &processors);

  printf("init %d\n", getpid() == 1);
  printf("session-leader %d\n", getsid(0) == getpid());
  printf("group-leader %d\n", getpgrp() == getpid());
  printf("subreaper %d\n", subreaper);
  printf("dumpable %d\n", prctl(PR_GET_DUMPABLE));
  printf("alarm %d\n", timerisset(&timer.it_value));
  printf("processors %d\n", CPU_COUNT(&processors));
  printf("nice %d\n", getpriority(PRIO_PROCESS, 0));
  printf("personality %x\n", personality(0xffffffff));
  printf("umask %03o\n", umask(0));
  printf("children %s\n", waitpid(-1, NULL, WNOHANG) < 0 ? strerrorname_np(errno) : "some");
}

int main(int argc, char** argv) {
  static bool isOpen[MAX_DESCRIPTORS];
  for (int fd = 0; fd < MAX_DESCRIPTORS; ++fd) {
    isOpen[fd] = fcntl(fd, F_GETFD) >= 0;
  }
  if (argc > 1 && freopen(argv[1], "w", stdout) == NULL) {
    return 1;
  }

  for (int fd = 0; fd < MAX_DESCRIPTORS; ++fd) {
    if (isOpen[fd]) {
      printf("descriptor %d\n", fd);
    }
  }
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    struct rlimit64 limit;
    getrlimit64(resource, &limit);
    printf("limit %d %llu %llu\n", resource, (unsigned long long)limit.rlim_cur,
           (unsigned long long)limit.rlim_max);
  }
  for (char** variable = environ; *variable != NULL; ++variable) {
    printf("environment %s\n", *variable);
  }
  printSignals();
  printProcess();
  return 0;
}
