// Makes enough calls to have them recorded, and then does what could upset that.
// usage: busy_caller_x64 SCENE. Each prints what a native run prints too.

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <ucontext.h>
#include <unistd.h>

enum { Page = 4096, Many = 1000 };

static long digest;
static volatile long handled;
static volatile long strays;

static void note(long result) { digest = (digest * 31 + (result < 0 ? -errno : result)) % 1000003; }

static void probe(const char* prefix, long count) {
  for (long i = 0; i < count; ++i) {
    char name[64];
    snprintf(name, sizeof name, "%s%ld", prefix, i);
    note(access(name, F_OK));
  }
}

static void warmUp(void) {
  char byte = 0;
  probe("warm", Many);
  note(read(-1, &byte, 1));
  note(write(-1, &byte, 1));
}

static void awaitInput(void) {
  char byte = 0;
  puts("ready");
  fflush(stdout);
  note(read(0, &byte, 1));
}

static void useDescriptor(int fd) {
  char bytes[300] = "";
  struct stat status;
  int64_t offset = 2;
  memset(bytes, 'x', sizeof bytes);
  note(write(fd, bytes, sizeof bytes));
  note(pwrite(fd, "\xff\0\n", 3, 1));
  note(lseek(fd, 0, SEEK_SET));
  note(read(fd, bytes, 70));
  note(read(fd, bytes, 0));
  note(pread(fd, bytes, sizeof bytes, 290));
  note(fstat(fd, &status));
  note(syscall(SYS_fstat, fd, &status));
  note(fchmod(fd, 0640));
  note(fchown(fd, -1, -1));
  note(futimens(fd, (struct timespec[]){{1, 2}, {3, UTIME_OMIT}}));
  note(posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL));
  note(fgetxattr(fd, "user.a", bytes, sizeof bytes));
  note(flistxattr(fd, NULL, 0));
  note(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL)));
  note(fcntl(fd, F_SETFD, fcntl(fd, F_GETFD)));
  note(close(fcntl(fd, F_DUPFD_CLOEXEC, 120)));
  note(close(dup(fd)));
  note(close(dup2(fd, 30)));
  note(close(dup3(fd, 31, O_CLOEXEC)));
  const int copy = creat("copy", 0600);
  note(ioctl(copy, FICLONE, fd));
  note(copy_file_range(fd, &offset, copy, NULL, 10, 0));
  note(ftruncate(copy, 4));
  note(close(copy));
}

static void useName(int directory, const char* name) {
  char bytes[Page];
  struct stat status;
  struct statx more;
  note(access(name, R_OK));
  note(faccessat(directory, name, R_OK, AT_EACCESS));
#ifdef SYS_lstat
  note(syscall(SYS_lstat, name, &status));
#endif
  note(fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW));
  note(fstatat(directory, name, &status, AT_EMPTY_PATH));
  note(statx(directory, name, 0, STATX_BASIC_STATS, &more));
  note(readlinkat(directory, name, bytes, sizeof bytes));
  note(lgetxattr(name, "user.a", bytes, sizeof bytes));
  note(linkat(directory, name, AT_FDCWD, "linked", 0));
  note(rename("linked", "d/renamed"));
  note(unlink("d/renamed"));
  note(close(openat(directory, name, O_RDONLY | O_NONBLOCK)));
}

// Each kind of call that can be recorded, on each kind of name, descriptor and pointer.
static void variety(void) {
  char* pages = mmap(NULL, 2 * Page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* edge = pages + Page;
  char longName[3000] = "";
  int ends[2];
  note(mprotect(edge, Page, PROT_NONE));
  memset(longName, '/', sizeof longName - 1);
  longName[0] = '.';
  for (int round = 0; round < 3; ++round) {
    note(mkdir("d", 0700));
    note(mkdir("d/e", 0700));
    note(symlink("d/e", "link"));
    const int directory = open("d", O_RDONLY | O_DIRECTORY);
    const int file = open("link/file", O_RDWR | O_CREAT, 0600);
    note(fsetxattr(file, "user.a", "b", 1, 0));
    useDescriptor(file);
    memcpy(edge - 2, "d", 2);
    const char* names[] = {"e/file", "link", "link/..", "./d//e/", "/dev/null", "",        "..x",
                           "\xff\n", edge,   edge - 2,  longName,  (char*)8,    "d/e/file"};
    for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
      useName(directory, names[i]);
      useName(AT_FDCWD, names[i]);
      useName(99, names[i]);
    }
    edge[-1] = 'x';
    useName(directory, edge - 2);
    note(write(file, edge - 2, 10));
    note(pread(file, edge, 10, 0));
    note(syscall(SYS_fstat, file, edge));
    note(rename("d/e", "d/moved"));
    useDescriptor(file);
    note(syscall(SYS_getdents64, directory, pages, Page) > 0);
    note(fchdir(directory));
    note(getcwd(pages, Page) != NULL);
    note(unlink("moved/file"));
    note(chdir(".."));
    useDescriptor(file);
    useDescriptor(99);
    note(pipe2(ends, O_NONBLOCK));
    useDescriptor(ends[1]);
    note(close(ends[0]) + close(ends[1]) + close(file));
    note(unlinkat(directory, "moved", AT_REMOVEDIR));
    note(rmdir("d"));
    useName(directory, "gone");
    note(close(directory) + unlink("link") + unlink("copy"));
    note(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    note(write(ends[0], "a", 1) + read(ends[1], pages, 1) + close(ends[0]) + close(ends[1]));
    note(umask(022) + (getuid() == geteuid()) + (getgid() == getegid()));
  }
}

static void tick(int microseconds, void (*handler)(int, siginfo_t*, void*), int flags) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  const struct itimerval timer = {{0, microseconds}, {0, microseconds}};
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &timer, NULL);
}

// A handler does this, since under a slow monitor nothing else may get to run.
static void endTicksAt(long count) {
  if (handled >= count) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  }
}

#if defined(__x86_64__)
// Only the program's own code and stack may show in a handler.
static void checkContext(const ucontext_t* context) {
  const uint64_t place = context->uc_mcontext.gregs[REG_RIP];
  const uint64_t stack = context->uc_mcontext.gregs[REG_RSP];
  strays += (place & 0x3ff00000) == 0x100000 && (place >> 32 == 0x7ef0 || (place & 0xff000) == 0) &&
            labs((long)place - (long)&access) > 1 << 24 &&
            labs((long)place - (long)&note) > 1 << 24;
  strays += stack - (uint64_t)context > 1 << 16;
}

// A call must leave all but rax, rcx and r11 alone: the flags, the red zone and the rest.
static void callAndCheck(void) {
  long number = 0;
  long kept = 0;
  __asm__ volatile(
      "lea -256(%%rsp), %%rsp; movq $1, -8(%%rsp); mov $2, %%edx; mov $3, %%r8d; mov $4, %%r9d\n"
      "mov $5, %%r10d; mov $6, %%ebx; mov $7, %%r12d; mov $8, %%r15d; xor %%esi, %%esi; stc\n"
      "mov $21, %%eax; syscall\n"
      "adc -8(%%rsp), %%rsi; add %%rdx, %%rsi; add %%r8, %%rsi; add %%r9, %%rsi; add %%r10, %%rsi\n"
      "add %%rbx, %%rsi; add %%r12, %%rsi; add %%r15, %%rsi; lea 256(%%rsp), %%rsp"
      : "=&a"(number), "=&S"(kept)
      : "D"("checked")
      : "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r15", "memory", "cc");
  strays += number != -ENOENT || kept != 37;
}
#else
static void checkContext(const ucontext_t* context) { (void)context; }
static void callAndCheck(void) { strays += access("checked", F_OK) == 0; }
#endif

static void callInHandler(int signal, siginfo_t* info, void* context) {
  const int error = errno;
  (void)signal, (void)info;
  checkContext(context);
  handled += access("handler", F_OK) < 0;
  endTicksAt(2 * Many);
  errno = error;
}

// Prints its counts to standard error, since they vary.
static void storm(void) {
  long count = 0;
  tick(400, callInHandler, SA_RESTART);
  for (; handled < 2 * Many; ++count) {
    callAndCheck();
  }
  fprintf(stderr, "%ld %ld\n", count, handled);
}

static sigjmp_buf back;

static void jumpBack(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  checkContext(context);
  ++handled;
  endTicksAt(Many / 2);
  siglongjmp(back, 1);
}

static void jumps(void) {
  if (sigsetjmp(back, 1) == 0) {
    tick(500, jumpBack, 0);
  }
  while (handled < Many / 2) {
    callAndCheck();
  }
}

static void blocked(int flags) {
  const struct sigaction action = {.sa_sigaction = callInHandler, .sa_flags = SA_SIGINFO | flags};
  sigaction(SIGUSR1, &action, NULL);
  awaitInput();
}

static void* probeAndWait(void* ends) {
  char byte = 0;
  for (int i = 0; i < Many; ++i) {
    callAndCheck();
  }
  strays += write(((int*)ends)[3], "", 1) != 1;
  strays += read(*(int*)ends, &byte, 1);
  return NULL;
}

static void threads(void) {
  int ends[4];
  char byte = 0;
  pthread_t thread;
  void* outcome = NULL;
  note(pipe(ends) + pipe(ends + 2));
  pthread_create(&thread, NULL, probeAndWait, ends);
  probe("main", Many);
  note(read(ends[2], &byte, 1));
  pthread_cancel(thread);
  pthread_join(thread, &outcome);
  note(outcome == PTHREAD_CANCELED);
}

static void children(void) {
  int status = 0;
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions)
  if (vfork() == 0) {
    _exit(access("borrower", F_OK));
  }
  if (fork() == 0) {
    probe("child", Many);
    _exit(0);
  }
  probe("parent", Many);
  while (wait(&status) > 0) {
  }
}

static void probeOnce(void) { handled = access("cramped", F_OK); }

// The stack has room for a return address or two.
static void cramped(void) {
  char* pages = mmap(NULL, 2 * Page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ucontext_t outer;
  ucontext_t inner;
  mprotect(pages, Page, PROT_NONE);
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = pages + Page, .ss_size = 96};
  inner.uc_link = &outer;
  makecontext(&inner, probeOnce, 0);
  swapcontext(&outer, &inner);
}

// Kills for the calls that the stub makes.
static void ownFilter(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clock_gettime, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  note(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  note(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
}

// Calls `visit` for the mappings with these rights that have no file of the program's.
static void forForeignPages(const char* rights, void (*visit)(char*, size_t)) {
  static char text[1 << 16];
  const int fd = open("/proc/self/maps", O_RDONLY);
  long size = 0;
  for (long more = 0; (more = read(fd, text + size, sizeof text - 1 - size)) > 0;) {
    size += more;
  }
  close(fd);
  text[size] = '\0';
  for (char* line = strtok(text, "\n"); line != NULL; line = strtok(NULL, "\n")) {
    char* rest = NULL;
    const uint64_t start = strtoull(line, &rest, 16);
    const uint64_t end = strtoull(rest + 1, &rest, 16);
    if (strncmp(rest + 1, rights, 4) == 0 &&
        (strpbrk(rest, "/[") == NULL || strstr(rest, "memfd:chaperone") != NULL)) {
      visit((char*)start, end - start);
      ++handled;
    }
  }
}

static void unmap(char* start, size_t size) { munmap(start, size); }

// Keeps the ring's first word, which holds it open.
static void scribble(char* start, size_t size) {
  for (long count = 1L << (random() % 16); count > 0; --count) {
    start[4 + (random() % (random() % 2 == 0 ? 2 * Page : size - 4))] = (char)random();
  }
}

static void spoil(char* start, size_t size) { memset(start, 0x55, size); }

static void cutShort(char* start, size_t size) {
  char name[80];
  snprintf(name, sizeof name, "/proc/self/map_files/%lx-%lx", (long)start, (long)(start + size));
  handled += truncate(name, 0);
}

static void scribbler(int seed) {
  srandom(seed);
  forForeignPages("rw-s", cutShort);
  handled = 0;
  for (int round = 0; round < 20; ++round) {
    probe("scribbled", 100);
    forForeignPages("rw-s", scribble);
  }
  fprintf(stderr, "%ld\n", handled);
}

// The file "shared" has the count of finished probes, and then a word that says to end.
static void flood(void) {
  volatile long* shared =
      mmap(NULL, Page, PROT_READ | PROT_WRITE, MAP_SHARED, open("shared", O_RDWR), 0);
  for (; shared[1] == 0; ++shared[0]) {
    char name[64];
    snprintf(name, sizeof name, "flood%ld", shared[0]);
    note(access(name, F_OK));
  }
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "";
  warmUp();
  if (strcmp(scene, "variety") == 0) {
    variety();
  } else if (strcmp(scene, "storm") == 0) {
    storm();
  } else if (strcmp(scene, "jumps") == 0) {
    jumps();
  } else if (strcmp(scene, "blocked") == 0) {
    blocked(argc > 2 ? SA_RESTART : 0);
  } else if (strcmp(scene, "threads") == 0) {
    threads();
  } else if (strcmp(scene, "children") == 0) {
    children();
  } else if (strcmp(scene, "cramped") == 0) {
    cramped();
  } else if (strcmp(scene, "own-filter") == 0) {
    ownFilter();
  } else if (strcmp(scene, "unmap") == 0) {
    forForeignPages("r-xp", unmap);
  } else if (strcmp(scene, "scribble") == 0) {
    scribbler(atoi(argv[2]));
  } else if (strcmp(scene, "spoil") == 0) {
    forForeignPages("rw-s", spoil);
    prctl(PR_SET_SECCOMP, 0);  // which stops
  } else if (strcmp(scene, "probes") == 0) {
    probe("probe", 5 * Many);
  } else if (strcmp(scene, "flood") == 0) {
    flood();
  }
  probe("after", Many);
  printf("%ld %ld\n", digest, strays);
  return 0;
}
