// own_filter ACTION COMMAND...: runs the command under a seccomp filter of its own.

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct Action {
  const char* name;
  unsigned call;
  unsigned result;
  unsigned flags;
};

static const struct Action kActions[] = {
    {"kill_openat2", SYS_openat2, SECCOMP_RET_KILL_PROCESS},
    {"kill_memfd_create", SYS_memfd_create, SECCOMP_RET_KILL_PROCESS},
    {"fake_memfd_create", SYS_memfd_create, SECCOMP_RET_ERRNO},
    {"listen", SYS_openat2, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER},
};

static long install(const struct Action* action) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, action->call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action->result),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {sizeof code / sizeof *code, code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, action->flags, &program);
}

int main(int argc, char** argv) {
  for (size_t i = 0; argc > 2 && i < sizeof kActions / sizeof *kActions; ++i) {
    if (strcmp(argv[1], kActions[i].name) == 0) {
      if (install(&kActions[i]) >= 0) {
        execvp(argv[2], argv + 2);
      }
      puts(strerrorname_np(errno));
      return 1;
    }
  }
  return 2;
}
