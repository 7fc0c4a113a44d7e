// reopened MODE NAME: opens NAME, and prints the descriptor, the next free one and the first line.
//
//   plain      once
//   storm      300 times, while a timer's signals rain down
//   filter     under a filter that kills for dup3
//   restart    after a read that a handler interrupts and feeds
//   suspend    after a sigsuspend that a pending signal ends

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

static int channel[2] = {-1, -1};
static volatile sig_atomic_t alarms;
static volatile sig_atomic_t interval;

static void require(int holds, const char* what) {
  if (!holds) {
    printf("%s: %s\n", what, strerrorname_np(errno));
    exit(1);
  }
}

// Each alarm sets the next, and a later one, so that a slow machine gets out of the handler.
static void setAlarms(long microseconds) {
  interval = (sig_atomic_t)microseconds;
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, microseconds}}, NULL);
}

static void onAlarm(int number) {
  (void)number;
  if (++alarms == 5 && channel[1] >= 0) {
    require(write(channel[1], "x", 1) == 1, "write");
  }
  setAlarms(interval < 400000 ? 2 * interval : interval);
}

static void forbidDup3(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_dup3, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof code / sizeof code[0], code};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0, "seccomp");
}

int main(int argc, char** argv) {
  require(argc == 3, "usage");
  const struct sigaction action = {.sa_handler = onAlarm, .sa_flags = SA_RESTART};
  sigaction(SIGALRM, &action, NULL);
  char line[16] = "";
  if (strcmp(argv[1], "storm") == 0) {
    setAlarms(1000);
    for (int i = 0; i < 300; ++i) {
      interval = 500;
      require(open(argv[2], O_RDONLY) == 3 && close(3) == 0, "storm");
    }
  } else if (strcmp(argv[1], "filter") == 0) {
    forbidDup3();
  } else if (strcmp(argv[1], "restart") == 0) {
    require(pipe(channel) == 0, "pipe");
    setAlarms(20000);
    require(read(channel[0], line, 1) == 1, "read");
  } else if (strcmp(argv[1], "suspend") == 0) {
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    raise(SIGALRM);
    require(sigsuspend(&none) == -1 && alarms == 1, "sigsuspend");
  }
  setAlarms(0);
  const int fd = open(argv[2], O_RDONLY);
  require(fd >= 0 && read(fd, line, sizeof line - 1) > 0, "open");
  printf("%d %d %s", fd, dup(0), line);
  return 0;
}
