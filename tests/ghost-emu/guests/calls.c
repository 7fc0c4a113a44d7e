// The calls that concern a process, its descriptors and its entries in /proc.

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include "parts.h"

static char** arguments;

static long control(int fd, unsigned long request, void* value) {
  return syscall(SYS_ioctl, fd, request, value);
}

// The pipe's end tells a child that has lost its signal to give up.
static void forkAndKill(void) {
  for (int round = 0; round < 40; ++round) {
    int ends[2];
    char byte;
    MUST(pipe(ends) == 0);
    const pid_t child = fork();
    if (child == 0) {
      close(ends[1]);
      _exit((int)read(ends[0], &byte, 1));
    }
    kill(child, round % 2 == 0 ? SIGSEGV : SIGBUS);
    close(ends[0]);
    close(ends[1]);
    showEnd(child);
  }
}

static void terminal(void) {
  const int fd = posix_openpt(O_RDWR | O_NOCTTY);
  struct termios2 wide;
  struct termios plain;
  // struct termio, which not every version of <asm/termbits.h> has.
  struct {
    unsigned short flags[4];
    unsigned char line, characters[8];
  } old;
  MUST(control(fd, TCGETS2, &wide) == 0);
  SHOW(wide.c_ospeed);
  SHOW(wide.c_cc[VEOF]);
  const unsigned long requests[] = {TCSETS2, TCSETSW2, TCSETSF2};
  for (int i = 0; i < 3; ++i) {
    wide.c_cflag = (wide.c_cflag & ~CBAUD) | BOTHER;
    wide.c_ospeed = 12345 + i;
    wide.c_lflag &= ~ICANON;
    wide.c_cc[VMIN] = 3 + i;
    CALL(control(fd, requests[i], &wide));
    CALL(control(fd, TCGETS2, memset(&wide, 0, sizeof wide)));
    SHOW(wide.c_ospeed);
    SHOW(wide.c_cc[VMIN]);
  }
  CALL(control(fd, TCGETS, &plain));
  plain.c_cflag = (plain.c_cflag & ~CBAUD) | B921600;
  CALL(control(fd, TCSETS, &plain));
  CALL(control(fd, TCGETS2, &wide));
  SHOW(wide.c_ospeed);
  SHOW((wide.c_cflag & CBAUD) == B921600);
  CALL(control(fd, TCGETA, &old));
  old.characters[VINTR] = 7;
  CALL(control(fd, TCSETA, &old));
  CALL(control(fd, TCGETS, &plain));
  SHOW(plain.c_cc[VINTR]);
  SHOW((plain.c_lflag & IEXTEN) != 0);
  CALL(control(0, TCGETS2, &wide));
  CALL(control(fd, TCSETS2, NULL));
}

static void showExecutable(int directory, const char* name) {
  char target[PATH_MAX] = "";
  struct stat wanted;
  struct stat found;
  MUST(stat(arguments[0], &wanted) == 0);
  MUST(readlinkat(directory, name, target, sizeof target - 1) > 0);
  SHOW(strcmp(target, realpath(arguments[0], NULL)));
  SHOW(fstatat(directory, name, &found, 0) == 0 && found.st_ino == wanted.st_ino);
  SHOW(fstat(openat(directory, name, O_RDONLY), &found) == 0 && found.st_ino == wanted.st_ino);
  SHOW(fstatat(directory, name, &found, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(found.st_mode));
}

static void executable(void) {
  char name[64];
  showExecutable(AT_FDCWD, "/proc/self/exe");
  showExecutable(AT_FDCWD, "/proc/thread-self/exe");
  showExecutable(AT_FDCWD, "//proc/./self/fd/../exe");
  showExecutable(open("/proc/self", O_PATH), "exe");
  sprintf(name, "/proc/self/task/%d/exe", gettid());
  showExecutable(AT_FDCWD, name);
  sprintf(name, "/proc/%d/exe", getpid());
  showExecutable(AT_FDCWD, name);
  MUST(symlink("elsewhere", "exe") == 0);
  SHOW(readlink("exe", (char[16]){0}, 16));
  unlink("exe");
  const pid_t child = fork();
  if (child == 0) {
    showExecutable(AT_FDCWD, name);
    MUST(chdir("/proc/self") == 0);
    execl("./exe", "again", "arguments", NULL);
    _exit(1);
  }
  showEnd(child);
}

static void showMapping(const char* file, const void* address) {
  char line[PATH_MAX];
  FILE* maps = fopen(file, "r");
  while (fgets(line, sizeof line, maps) != NULL) {
    char* rest = line;
    const uintptr_t start = strtoul(rest, &rest, 16);
    if (start <= (uintptr_t)address && (uintptr_t)address < strtoul(rest + 1, &rest, 16)) {
      printf("%.5s %d\n", rest, strstr(rest, "/memfd:named") != NULL);
    }
  }
  fclose(maps);
}

static void maps(void) {
  const size_t page = 65536;
  const int fd = memfd_create("named", 0);
  MUST(ftruncate(fd, (off_t)(4 * page)) == 0);
  char* own = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* shared = mmap(own + page, page, PROT_READ, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  char* file = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  file = mremap(file, page, 4 * page, MREMAP_MAYMOVE);
  mprotect(file, page, PROT_READ);
  char name[64];
  sprintf(name, "/proc/%d/maps", getpid());
  showMapping("/proc/self/maps", own);
  showMapping("/proc/thread-self/maps", shared);
  showMapping(name, file);
  showMapping(name, file + (3 * page));
}

static void properties(void) {
  struct __user_cap_header_struct header = {0, 0};
  struct __user_cap_data_struct sets[2] = {{1, 1, 1}, {1, 1, 1}};
  CALL(syscall(SYS_capget, &header, sets));
  SHOW(header.version);
  CALL(syscall(SYS_capget, &header, sets));
  printf("%x %x %x\n", sets[0].effective, sets[1].permitted, sets[1].inheritable);
  sets[0].effective &= ~2U;
  CALL(syscall(SYS_capset, &header, sets));
  header.version = _LINUX_CAPABILITY_VERSION_1;
  sets[1].effective = 77;
  CALL(syscall(SYS_capget, &header, sets));
  printf("%x %d\n", sets[0].effective, sets[1].effective);
  CALL(syscall(SYS_capget, NULL, sets));
  CALL(syscall(SYS_capset, &header, NULL));

  SHOW(personality(PER_LINUX | WHOLE_SECONDS));
  SHOW(personality(0xffffffff));
  int number = 0;
  CALL(prctl(PR_SET_PDEATHSIG, SIGUSR1));
  SHOW(prctl(PR_GET_PDEATHSIG, &number) == 0 && number == SIGUSR1);
  CALL(prctl(PR_SET_TIMERSLACK, 7000));
  SHOW(prctl(PR_GET_TIMERSLACK));
  CALL(prctl(PR_SET_NO_NEW_PRIVS, 1, 1, 0, 0));
  SHOW(syscall(SYS_ioprio_get, 1, 0));
  struct utsname names;
  char domain[sizeof names.domainname];
  MUST(uname(&names) == 0 && getdomainname(domain, sizeof domain) == 0);
  SHOW(strcmp(domain, names.domainname));
#ifdef SYS_nice
  CALL(syscall(SYS_nice, 1));
#else
  printf("syscall(SYS_nice, 1): %s\n", nice(1) > -20 ? "ok" : "failed");
#endif
  SHOW(getpriority(PRIO_PROCESS, 0));
}

static void spliceMemory(void) {
  int ends[2];
  char text[8] = "";
  MUST(pipe(ends) == 0);
  SHOW(vmsplice(ends[1], (struct iovec[]){{"abc", 3}, {"de", 2}}, 2, 0));
  SHOW(vmsplice(ends[0], &(struct iovec){text, 7}, 1, 0));
  puts(text);
  CALL(vmsplice(ends[0], &(struct iovec){text, 7}, 1, SPLICE_F_NONBLOCK));
  CALL(vmsplice(ends[1], &(struct iovec){(void*)8, 7}, 1, 0));
  CALL(vmsplice(open("/dev/null", O_WRONLY), &(struct iovec){text, 7}, 1, 0));
}

static int returnSeven(void* unused) { return unused == NULL ? 7 : 0; }

static void pidfds(void) {
  int ends[2];
  MUST(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    close(ends[1]);
    _exit((int)read(ends[0], ends, 1));
  }
  int fd = (int)syscall(SYS_pidfd_open, child, O_NONBLOCK);
  siginfo_t info;
  CALL(waitid(P_PIDFD, fd, &info, WEXITED));
  CALL(syscall(SYS_pidfd_open, child, 1 << 30));
  CALL(syscall(SYS_pidfd_send_signal, fd, SIGUSR1, NULL, 0));
  SHOW(poll(&(struct pollfd){fd, POLLIN}, 1, -1));
  SHOW(waitid(P_PIDFD, fd, &info, WEXITED) == 0 && info.si_status == SIGUSR1);
  CALL(syscall(SYS_pidfd_send_signal, fd, SIGUSR1, NULL, 0));

  const long self = syscall(SYS_pidfd_open, getpid(), 0);
  SHOW(write((int)syscall(SYS_pidfd_getfd, self, 1, 0), "through a copy\n", 15));
  CALL(syscall(SYS_pidfd_getfd, self, 999, 0));

  static char stack[65536] __attribute__((aligned(16)));
  CALL(clone(returnSeven, stack + sizeof stack, CLONE_PIDFD | SIGCHLD, NULL, &fd));
  SHOW(waitid(P_PIDFD, fd, &info, WEXITED) == 0 ? info.si_status : -1);
}

static void signalFiles(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  sigaddset(&set, SIGCHLD);
  sigprocmask(SIG_BLOCK, &set, NULL);
  const int fd = signalfd(-1, &set, SFD_CLOEXEC);
  struct signalfd_siginfo info;
  sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 42});
  CALL(read(fd, &info, sizeof info - 1));
  SHOW(read(dup(fd), &info, sizeof info));
  printf("%s %d %d\n", sigabbrev_np((int)info.ssi_signo), info.ssi_code, info.ssi_int);
  SHOW(info.ssi_pid == (uint32_t)getpid());
  const pid_t child = fork();
  if (child == 0) {
    _exit(raise(SIGUSR2));
  }
  SHOW(readv(fd, (struct iovec[]){{&info, 3}, {(char*)&info + 3, sizeof info - 3}}, 2));
  printf("%s %s\n", sigabbrev_np((int)info.ssi_signo), sigabbrev_np(info.ssi_status));
  showEnd(child);
  CALL(read(signalfd(-1, &set, SFD_NONBLOCK), &info, sizeof info));
  CALL(signalfd(0, &set, 0));
  CALL(signalfd(-1, &set, 1 << 30));

  uint64_t count = 258;
  const int counter = eventfd(1, 0);
  SHOW(writev(counter, &(struct iovec){&count, sizeof count}, 1));
  SHOW(readv(counter, &(struct iovec){&count, sizeof count}, 1));
  SHOW(count);
}

static void fileEvents(void) {
  const int fd = inotify_init1(IN_NONBLOCK);
  const int watch = inotify_add_watch(fd, ".", IN_CREATE | IN_MOVE | IN_DELETE);
  char events[1024] __attribute__((aligned(8)));
  CALL(read(fd, events, sizeof events));
  MUST(mkdir("first", 0700) == 0 && rename("first", "a name of more than sixteen bytes") == 0);
  MUST(rmdir("a name of more than sixteen bytes") == 0);
  CALL(inotify_rm_watch(fd, watch));
  CALL(read(fd, events, 8));
  const ssize_t size = read(fd, events, sizeof events);
  for (const char* at = events; at < events + size;) {
    const struct inotify_event* event = (const struct inotify_event*)at;
    printf("%d %x %d %.*s\n", event->wd, event->mask, event->cookie != 0, (int)event->len,
           event->name);
    at += sizeof *event + event->len;
  }
  CALL(inotify_add_watch(fd, "missing", IN_CREATE));
}

static void errors(void) {
  int ends[2];
  char bits[128];
  CALL(syscall(SYS_writev, 1, (struct iovec[]){{"x", 1}, {"x", SIZE_MAX}}, 2));
  CALL(pipe2(ends, 1 << 30));
  CALL(dup3(0, 50, 1 << 30));
  CALL(eventfd(0, 1 << 30));
  CALL(inotify_init1(1 << 30));
  CALL(epoll_create1(1 << 30));
  CALL(epoll_create(0));
  CALL(socket(AF_UNIX, SOCK_STREAM | 1 << 30, 0));
  CALL(fcntl(999, 999));
  CALL(syscall(SYS_getrlimit, RLIMIT_CORE, NULL));
  CALL(setrlimit(RLIMIT_CORE, &(struct rlimit){2, 1}));
  CALL(syscall(SYS_sched_getaffinity, 0, 127, bits));
  CALL(syscall(SYS_rt_sigpending, bits, 9));
  CALL(syscall(SYS_execveat, AT_FDCWD, arguments[0], arguments, NULL, 1));
  struct epoll_event event;
  SHOW(epoll_pwait2(epoll_create(1), &event, 1, &(struct timespec){0, 1000}, NULL));
  CALL(epoll_pwait2(epoll_create(1), &event, 1, &(struct timespec){0, -1}, NULL));

  struct mmsghdr messages[2] = {0};
  MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && send(ends[0], "", 0, 0) == 0);
  SHOW(recvmmsg(ends[1], messages, 2, 0, &(struct timespec){0, 0}));

  struct stat status;
  const int fd = open("file", O_RDONLY | O_CREAT, 0600);
  CALL(syscall(SYS_utime, "file", (long[]){5, 6}));
  SHOW(fstat(fd, &status) == 0 ? status.st_mtime : -1);
  CALL(syscall(SYS_utimes, "file", (struct timeval[]){{1, 2}, {3, 4}}));
  SHOW(fstat(fd, &status) == 0 ? status.st_mtim.tv_nsec : -1);
  CALL(syscall(SYS_futimesat, AT_FDCWD, "file", (struct timeval[]){{1, 1000000}, {3, 4}}));
  CALL(fcntl(fd, F_SETLEASE, F_RDLCK));
  SHOW(fcntl(fd, F_GETLEASE) == F_RDLCK);
  unlink("file");
}

static void showArguments(void) {
  for (char** word = arguments + 1; *word != NULL; ++word) {
    printf("[%s]\n", *word);
  }
}

static void execute(void) { CALL(execv(arguments[2], arguments + 2)); }

// Ends by a signal or by a seccomp filter, once its input has ended.
static void awaitEnd(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_CORE, &limit);
  SHOW(limit.rlim_cur);
  MUST(setrlimit(RLIMIT_CORE, &limit) == 0);
  MUST(execl("missing", "missing", NULL) < 0);
  puts("ready");
  getchar();
  getsid(0);
}

// The C library resets the handler, and raises the signal again.
static void abortTwice(void) {
  signal(SIGABRT, SIG_IGN);
  abort();
}

int main(int argc, char** argv) {
  const struct Part parts[] = {
      {"fork", forkAndKill}, {"terminal", terminal},       {"exe", executable},
      {"maps", maps},        {"properties", properties},   {"vmsplice", spliceMemory},
      {"pidfd", pidfds},     {"signalfd", signalFiles},    {"inotify", fileEvents},
      {"errors", errors},    {"arguments", showArguments}, {"exec", execute},
      {"await", awaitEnd},   {"abort", abortTwice},        {NULL}};
  arguments = argv;
  return runPart(parts, argc > 1 ? argv[1] : NULL);
}
