// Passes null, unreadable and page-edge pointers to calls of each argument class, and prints the
// answers. Needs "junk", a file that is executable but no program.

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

static void report(const char* pointer, const char* use, long result) {
  printf("%s %s %s\n", pointer, use, result < 0 ? strerrorname_np(errno) : "ok");
}

static void passAsName(const char* kind, void* pointer) {
  struct statx facts;
  report(kind, "open", syscall(SYS_openat, AT_FDCWD, pointer, O_RDONLY));
  report(kind, "statx", syscall(SYS_statx, AT_FDCWD, pointer, 0, STATX_MODE, &facts));
  report(kind, "rename", syscall(SYS_renameat, AT_FDCWD, "junk", AT_FDCWD, pointer));

  char* none[] = {NULL};
  char* words[] = {"junk", NULL};
  char* oddWords[] = {"junk", pointer, NULL};
  report(kind, "exec-name", syscall(SYS_execve, pointer, words, none));
  report(kind, "exec-word", syscall(SYS_execve, "junk", oddWords, none));
  report(kind, "exec-environment", syscall(SYS_execve, "junk", words, pointer));
}

static void passAsMemory(const char* kind, void* pointer) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) != 0) {
    _exit(1);
  }
  const int fd = ends[0];
  struct iovec oddPart = {pointer, 16};
  const struct msghdr oddName = {.msg_name = pointer, .msg_namelen = sizeof(struct sockaddr_un)};
  const struct msghdr oddVector = {.msg_iov = pointer, .msg_iovlen = 1};
  const struct msghdr oddData = {.msg_iov = &oddPart, .msg_iovlen = 1};

  report(kind, "write", syscall(SYS_write, fd, pointer, 16));
  report(kind, "writev", syscall(SYS_writev, fd, pointer, 1));
  report(kind, "writev-data", syscall(SYS_writev, fd, &oddPart, 1));
  report(kind, "connect", syscall(SYS_connect, fd, pointer, sizeof(struct sockaddr_un)));
  report(kind, "sendmsg", syscall(SYS_sendmsg, fd, pointer, 0));
  report(kind, "sendmsg-name", syscall(SYS_sendmsg, fd, &oddName, 0));
  report(kind, "sendmsg-vector", syscall(SYS_sendmsg, fd, &oddVector, 0));
  report(kind, "sendmsg-data", syscall(SYS_sendmsg, fd, &oddData, 0));
  report(kind, "nanosleep", syscall(SYS_nanosleep, pointer, NULL));
  report(kind, "statx-output", syscall(SYS_statx, AT_FDCWD, "junk", 0, STATX_MODE, pointer));
}

static void pass(const char* kind, void* pointer) {
  passAsName(kind, pointer);
  passAsMemory(kind, pointer);
}

int main(void) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    return 1;
  }
  char* hole = pages + page;
  char* forbidden = hole + page;
  munmap(hole, page);
  // /proc/PID/mem can read this page, though the program's own calls cannot.
  memcpy(forbidden, "junk", sizeof "junk");
  mprotect(forbidden, page, PROT_NONE);

  pass("null", NULL);
  pass("unmapped", hole);
  pass("forbidden", forbidden);
  pass("last-address", (void*)-1);
  pass("ends-at-edge", memcpy(hole - sizeof "junk", "junk", sizeof "junk"));
  pass("runs-over-edge", memset(hole - 3, 'x', 3));

  static char overlong[PATH_MAX + 1];
  memset(overlong, 'x', PATH_MAX);
  report("overlong", "open", syscall(SYS_openat, AT_FDCWD, overlong, O_RDONLY));
  return 0;
}
