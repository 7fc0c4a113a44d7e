// Blocks every signal and never ends, in the way that its argument names.

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void* spin(void* unused) {
  for (volatile int goesOn = 1; goesOn;) {
  }
  return unused;
}

static void forbidExit(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof code / sizeof code[0], code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char** argv) {
  const char* way = argc > 1 ? argv[1] : "";
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  if (strcmp(way, "threads") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    syscall(SYS_exit, 0);
  } else if (strcmp(way, "vfork") == 0) {
    // NOLINTNEXTLINE(*vfork,*unsafe-functions): no signal but SIGKILL wakes the parent.
    if (vfork() == 0) {
      pause();  // NOLINT(*Vfork)
    }
  } else if (strcmp(way, "hidden") == 0) {
    prctl(PR_SET_DUMPABLE, 0);
  } else if (strcmp(way, "filter") == 0) {
    forbidExit();
  }
  spin(NULL);
  return 0;
}
