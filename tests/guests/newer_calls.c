// Makes calls that older wrappers did not know, and prints their results.

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

static void report(const char* call, long result) {
  printf("%s %s\n", call, result < 0 ? strerrorname_np(errno) : "ok");
}

int main(void) {
  const struct open_how how = {.flags = O_WRONLY | O_CREAT, .mode = 0600};
  const long fd = syscall(SYS_openat2, AT_FDCWD, "file", &how, sizeof how);
  report("openat2", fd);
  report("fchmodat2", syscall(SYS_fchmodat2, AT_FDCWD, "file", 0640, 0));
  report("faccessat2", syscall(SYS_faccessat2, AT_FDCWD, "file", R_OK, AT_EACCESS));

  struct statx facts = {0};
  report("statx", syscall(SYS_statx, AT_FDCWD, "file", 0, STATX_MODE, &facts));
  printf("mode %o\n", facts.stx_mode);

  report("close_range", syscall(SYS_close_range, fd, ~0U, 0));
  report("fcntl", fcntl((int)fd, F_GETFD));

  struct clone_args arguments = {.exit_signal = SIGCHLD};
  const long child = syscall(SYS_clone3, &arguments, sizeof arguments);
  if (child == 0) {
    _exit(7);
  }
  report("clone3", child);
  int status = 0;
  wait(&status);
  printf("child %d\n", WEXITSTATUS(status));
  return 0;
}
