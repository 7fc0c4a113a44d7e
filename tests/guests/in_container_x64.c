// Runs a command under a filter that refuses what Docker's default profile does, as far as that
// matters to the monitor.

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
  unsigned call;
  unsigned error;
} kRefusals[] = {
    {SYS_pidfd_getfd, EPERM}, {SYS_kcmp, EPERM},  {SYS_process_madvise, EPERM},
    {SYS_unshare, EPERM},     {SYS_setns, EPERM}, {SYS_mount, EPERM},
    {SYS_clone3, ENOSYS},
};
enum { Count = sizeof kRefusals / sizeof kRefusals[0] };

int main(int argc, char** argv) {
  struct sock_filter code[(2 * Count) + 4] = {
      // The other ABI has other numbers.
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 0x80000000, 0, (2 * Count) + 1),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  struct sock_filter* next = &code[3];
  for (size_t i = 0; i < Count; ++i) {
    *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kRefusals[i].call, 0, 1);
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | kRefusals[i].error);
  }
  *next = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const struct sock_fprog filter = {sizeof code / sizeof code[0], code};
  if (geteuid() != 0) {
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  }
  if (argc > 1 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(argv[1], argv + 1);
  }
  perror("in_container");
  return 125;
}
