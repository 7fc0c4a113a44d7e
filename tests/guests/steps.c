// Takes the steps that its arguments name, and prints a word for each that has an answer.
//
//   sid, sid=N    getsid(2), by default of a process that cannot exist: the result or the errno
//   ppid          "changed" if getppid(2) fails, as under the supervisor `rewrite`, else "real"
//   stops=CALL    "stops" if getsid or getpgid puts the program to sleep each time, else "runs"
//   ( STEP... )   in a child
//   exec FILE     go on as that program
//   thread, join  start a thread that spins; have it take the step `ppid`
//   filter, drop, usr1, pause

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const long kNoProcess = 1 << 30;
static const int kRounds = 500;
static const uid_t kNobody = 65534;

static atomic_int spinning;
static atomic_int released;

static void require(int holds, const char* what) {
  if (!holds) {
    perror(what);
    exit(1);
  }
}

static void showSid(long pid) {
  const long result = syscall(SYS_getsid, pid);
  if (result < 0) {
    puts(strerrorname_np(errno));
  } else {
    printf("%ld\n", result);
  }
}

static void showPpid(void) { puts(syscall(SYS_getppid) < 0 ? "changed" : "real"); }

static long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

static void showStops(long number) {
  const long before = sleeps();
  for (int i = 0; i < kRounds; ++i) {
    syscall(number, kNoProcess);
  }
  puts(sleeps() - before > kRounds / 10 ? "stops" : "runs");
}

// It makes no call while it waits, so nothing but the monitor can bring it to a stop.
static void* spin(void* unused) {
  spinning = 1;
  while (!released) {
  }
  showPpid();
  return unused;
}

// Makes seccomp(2) report success and do nothing.
static void addFilter(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof code / sizeof code[0], code};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0, "seccomp");
}

static void take(const char* step) {
  static pthread_t thread;
  if (strncmp(step, "sid", 3) == 0) {
    showSid(step[3] == '=' ? (long)strtoll(step + 4, NULL, 0) : kNoProcess);
  } else if (strcmp(step, "ppid") == 0) {
    showPpid();
  } else if (strncmp(step, "stops=", 6) == 0) {
    showStops(strcmp(step + 6, "getsid") == 0 ? SYS_getsid : SYS_getpgid);
  } else if (strcmp(step, "thread") == 0) {
    require(pthread_create(&thread, NULL, spin, NULL) == 0, step);
    while (!spinning) {
    }
  } else if (strcmp(step, "join") == 0) {
    released = 1;
    pthread_join(thread, NULL);
  } else if (strcmp(step, "filter") == 0) {
    addFilter();
  } else if (strcmp(step, "drop") == 0) {
    require(setuid(kNobody) == 0, step);
  } else if (strcmp(step, "usr1") == 0) {
    raise(SIGUSR1);
  } else if (strcmp(step, "pause") == 0) {
    pause();
  } else if (strcmp(step, ")") == 0) {
    exit(0);
  }
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "exec") == 0) {
      require(execv(argv[i + 1], argv + i + 1) == 0, "exec");
    } else if (strcmp(argv[i], "(") == 0 && fork() != 0) {
      wait(NULL);
      while (strcmp(argv[i], ")") != 0) {
        ++i;
      }
    } else {
      take(argv[i]);
    }
  }
  return 0;
}
