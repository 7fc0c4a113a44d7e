// Exercises the C library on SPARC. `corpus NAME` runs one part, whose output is the same on
// every run, so that it can be compared with qemu's or a native build's.

#include <alloca.h>
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <fenv.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <ucontext.h>
#include <unistd.h>

#define SHOW(expression) printf("%s = %lld\n", #expression, (long long)(expression))
#define SHOW_ERROR(expression) \
  printf("%s: %s\n", #expression, (expression) < 0 ? strerror(errno) : "ok")

static char* self;
static volatile int sink;

// Deep enough to spill with any number of windows.
enum { Deep = 50 };

__attribute__((noinline)) static int below(int depth, void (*action)(void)) {
  volatile int mark = depth;
  if (depth == 0) {
    action();
    return 0;
  }
  return below(depth - 1, action) + mark;
}

static void nothing(void) {}

static int compareInts(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

static void integers(void) {
  uint64_t state = 1;
  uint64_t digest = 0;
  int numbers[500];
  for (int i = 0; i < 500; ++i) {
    state = (state * 6364136223846793005U) + 1;
    const int64_t a = (int64_t)state;
    const int32_t b = (int32_t)(state >> 40) | 1;
    digest += a / b + a % b + state / (uint32_t)b + (int32_t)a / b + (uint32_t)a / (uint32_t)b;
    digest ^= (uint64_t)(a >> (i % 64)) + (state << (i % 64)) + __builtin_popcountll(state);
    digest += (int8_t)a * (int16_t)b + (a < b) + __builtin_clzll(state | 1);
    numbers[i] = b;
  }
  qsort(numbers, 500, sizeof(int), compareInts);
  printf("%llx %d %d\n", (unsigned long long)digest, numbers[0], numbers[499]);

  static char from[9000];
  static char to[9000];
  for (size_t size = 0; size < 8000; size = size * 3 / 2 + 1) {
    for (size_t i = 0; i < size + 16; ++i) {
      from[i] = (char)(1 + (i * 7 + size) % 250);
    }
    memset(to, 0, sizeof to);
    memcpy(to + (size % 8), from + (size % 5), size);
    memmove(to + 3, to, size);
    printf("%zu:%zu:%d ", size, strlen(to + 11),
           memcmp(to + 3 + (size % 8), from + (size % 5), size / 2));
  }
  SHOW(below(3000, nothing));
}

static void floats(void) {
  volatile double zero = 0;
  volatile double x = 0.7;
  volatile long double wide = 1.0L / 3;
  printf("%a %a %a %a %a\n", sin(x), exp(x), pow(x, 3.5), sqrt(x), fma(x, x, x));
  printf("%a %a %.30Lg %.30Lg\n", cosf((float)x), (float)x / 3, sqrtl(wide), logl(wide) * wide);
  printf("%f %f %d %lld\n", zero / zero, -1 / zero, (int)(x * -1e9), (long long)(x * 1e18));
  printf("%d %d %.17g\n", (int)(1e30 * x), zero / zero < x, strtod("1e-310", NULL));
  const int modes[] = {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
  for (int i = 0; i < 4; ++i) {
    fesetround(modes[i]);
    feclearexcept(FE_ALL_EXCEPT);
    volatile double quotient = -x / 3;
    printf("%a %g %d\n", quotient, rint(x * 5),
           fetestexcept(FE_INEXACT | FE_INVALID) == FE_INEXACT);
  }
}

static void files(void) {
  mkdir("d", 0750);
  const int fd = open("d/f", O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0640);
  const struct iovec parts[] = {{"hello, ", 7}, {"world", 5}};
  char text[32] = "";
  struct stat status;
  SHOW(writev(fd, parts, 2));
  SHOW(pread(fd, text, 5, 7));
  SHOW(lseek(fd, -2, SEEK_END));
  SHOW((fcntl(fd, F_GETFL) & (O_APPEND | O_ACCMODE)) == (O_APPEND | O_RDWR));
  SHOW(fcntl(fd, F_GETFD));
  SHOW_ERROR(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 4}));
  SHOW_ERROR(futimens(fd, (struct timespec[]){{5, 6}, {1000000000, 7}}));
  fstat(fd, &status);
  printf("%s %o %ld %ld.%ld\n", text, status.st_mode, (long)status.st_size,
         (long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  SHOW_ERROR(symlink("loop", "d/loop"));
  SHOW_ERROR(open("d/loop", O_RDONLY));
  SHOW_ERROR(open("d/f", O_CREAT | O_EXCL | O_WRONLY, 0600));
  SHOW_ERROR(rmdir("d"));
  SHOW(readlink("d/loop", text, sizeof text));
  struct dirent64** names = NULL;
  for (int i = 0, count = scandir64("d", &names, NULL, alphasort64); i < count; ++i) {
    printf("%s:%d ", names[i]->d_name, names[i]->d_type);
  }

  char* view = mmap(NULL, 12, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  view[0] = 'J';
  SHOW_ERROR(msync(view, 12, MS_SYNC));
  SHOW(pread(fd, text, 1, 0) == 1 && text[0] == 'J');
  char* heap = malloc(1 << 20);
  heap[12345] = 42;
  for (size_t size = 2 << 20; size < 40 << 20; size *= 2) {
    char* larger = realloc(heap, size);
    heap = larger != NULL ? larger : heap;
    heap[size - 1] = 1;
  }
  SHOW(heap[12345]);
  free(heap);
  SHOW_ERROR(unlink("d/loop") + unlink("d/f") + rmdir("d"));
}

static void descriptors(void) {
  int pair[2];
  int ends[2];
  char text[8] = "";
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair);
  SHOW_ERROR(pipe(ends));
  union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
  } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  struct iovec one = {text, 1};
  struct msghdr message = {NULL, 0, &one, 1, &control, sizeof control};
  memcpy(CMSG_DATA(&control.header), &ends[1], sizeof(int));
  SHOW(sendmsg(pair[0], &message, 0));
  SHOW(recvmsg(pair[1], &message, 0));
  int passed = 0;
  memcpy(&passed, CMSG_DATA(&control.header), sizeof passed);
  SHOW(passed != ends[1] && write(passed, "abc", 3) == 3);

  struct pollfd polled[] = {{pair[0], POLLIN}, {ends[0], POLLIN}};
  SHOW(poll(polled, 2, -1) == 1 && polled[1].revents == POLLIN);
  fd_set set = {0};
  FD_SET(ends[0], &set);
  FD_SET(pair[0], &set);
  SHOW(select(64, &set, NULL, NULL, &(struct timeval){9, 5}) == 1 && FD_ISSET(ends[0], &set));
  const int epoll = epoll_create1(0);
  struct epoll_event event = {EPOLLIN, {.u64 = 0x0102030405060708}};
  epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event);
  event.data.u64 = 0;
  SHOW(epoll_wait(epoll, &event, 1, -1) == 1 && event.data.u64 == 0x0102030405060708);
  int number = 0;
  SHOW(ioctl(ends[0], FIONREAD, &number) + number);
  eventfd_t count = 0;
  const int counter = eventfd(2, 0);
  SHOW(eventfd_write(counter, 300) + eventfd_read(counter, &count) + count);

  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  SHOW_ERROR(setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)));
  SHOW_ERROR(bind(server, (struct sockaddr*)&address, size));
  SHOW_ERROR(listen(server, 1));
  SHOW_ERROR(getsockname(server, (struct sockaddr*)&address, &size));
  SHOW_ERROR(connect(client, (struct sockaddr*)&address, size));
  SHOW(send(accept(server, NULL, NULL), "net", 3, 0) + recv(client, text, 3, MSG_WAITALL));
  SHOW_ERROR(connect(client, (struct sockaddr*)&address, size));
  size = sizeof number;
  SHOW(getsockopt(client, SOL_SOCKET, SO_TYPE, &number, &size) == 0 && number == SOCK_STREAM);
}

static void terminal(void) {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  unlockpt(master);
  const int fd = open(ptsname(master), O_RDWR | O_NOCTTY);
  struct termios settings;
  SHOW(isatty(fd) + tcgetattr(fd, &settings) + settings.c_cc[VEOF]);
  settings.c_lflag &= ~(ICANON | ECHO);
  settings.c_cc[VMIN] = 2;
  settings.c_cc[VTIME] = 0;
  SHOW_ERROR(tcsetattr(fd, TCSANOW, &settings));
  char text[4];
  SHOW(write(master, "ab", 2) + read(fd, text, sizeof text));
  struct winsize window = {24, 300};
  ioctl(fd, TIOCSWINSZ, &window);
  SHOW(ioctl(master, TIOCGWINSZ, &window) + window.ws_col);
}

static sigjmp_buf target;

static void jumpBack(void) { siglongjmp(target, 7); }

static void jumps(void) {
  for (volatile int depth = 0; depth < Deep; ++depth) {
    if (sigsetjmp(target, depth % 2) == 0) {
      below(depth, jumpBack);
    }
    sink += below(Deep, nothing);
  }
  void* frames[2 * Deep];
  SHOW(sink + (backtrace(frames, 2) == 2));
}

static void jumpAfterAlloca(void) {
  volatile int rounds = 0;
  sigsetjmp(target, 0);
  SHOW(below(Deep, nothing));
  if (++rounds < 4) {
    memset(alloca(200 * rounds), 1, 100);
    below(Deep, jumpBack);
  }
}

static void showBacktrace(void) {
  void* frames[2 * Deep];
  SHOW(backtrace(frames, 2 * Deep) > Deep);
}

static void unwinding(void) { SHOW(below(Deep, showBacktrace)); }

static ucontext_t outer;
static ucontext_t inner;

static void yield(void) { swapcontext(&inner, &outer); }

static void generate(int first, int rounds) {
  for (int i = 0; i < rounds; ++i) {
    printf("%d ", first + below(Deep + i, yield));
  }
}

static void resume(void) { swapcontext(&outer, &inner); }

// The coroutine's stack lies over frames that were flushed and abandoned.
__attribute__((noinline)) static void runCoroutine(int offset, int resumes) {
  char stack[65536];
  memset(stack, offset, sizeof stack);
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack - offset};
  inner.uc_link = &outer;
  makecontext(&inner, (void (*)(void))generate, 2, offset, 3);
  for (int i = 0; i < resumes; ++i) {
    sink += below(i * 20, resume);
  }
}

static void contexts(int resumes) {
  for (volatile int offset = 0; offset < 400; offset += 8) {
    if (sigsetjmp(target, 0) == 0) {
      below(Deep, jumpBack);
    }
    runCoroutine(offset, resumes);
  }
  SHOW(sink);
}

static void switchContexts(void) { contexts(3); }
static void finishContexts(void) { contexts(4); }

static volatile sig_atomic_t ticks;
static int wakeUp[2];

static void tick(int signal) {
  volatile double clobbered = signal * 1.5;
  ticks += below(Deep, nothing) > clobbered;
}

static void describe(int signal, siginfo_t* info, void* context) {
  printf("%s %d %d\n", strsignal(signal), info->si_code,
         info->si_value.sival_int + (context != NULL));
}

static void feed(int signal) { sink += (int)write(wakeUp[1], &signal, 1); }

static void handle(int signal, void (*handler)(int), int flags) {
  sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void startTimer(long microseconds) {
  setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void signals(void) {
  const struct sigaction withInfo = {.sa_sigaction = describe, .sa_flags = SA_SIGINFO};
  sigset_t set;
  sigset_t old;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  sigaddset(&set, SIGRTMIN + 2);
  sigaction(SIGUSR1, &withInfo, NULL);
  sigaction(SIGRTMIN + 2, &withInfo, NULL);
  sigprocmask(SIG_BLOCK, &set, &old);
  for (int i = 0; i < 3; ++i) {
    sigqueue(getpid(), SIGRTMIN + 2, (union sigval){.sival_int = i});
  }
  SHOW(sigpending(&set) + sigismember(&set, SIGRTMIN + 2));
  SHOW(sigwaitinfo(&set, NULL) - SIGRTMIN);
  sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 10});
  sigaddset(&old, SIGRTMIN + 2);
  SHOW_ERROR(sigsuspend(&old));
  sigprocmask(SIG_UNBLOCK, &set, NULL);

  // Signals at any instruction must leave the registers and the condition codes alone.
  handle(SIGALRM, tick, 0);
  startTimer(2000);
  int wrong = 0;
  while (ticks < 15) {
    double total = 0;
    for (volatile int i = 0; i < 100; ++i) {
      total += below(i % 20, nothing) * 0.5;
    }
    wrong += total != 3325;
  }
  SHOW(wrong);
  char byte = 0;
  SHOW_ERROR(pipe(wakeUp));
  SHOW_ERROR(read(wakeUp[0], &byte, 1));
  handle(SIGALRM, feed, SA_RESTART);
  SHOW(read(wakeUp[0], &byte, 1));
  startTimer(0);
}

static char* guarded;

static void recover(int signal, siginfo_t* info, void* context) {
  (void)context;
  printf("%s %d\n", strsignal(signal), info->si_addr == guarded + 8);
  if (info->si_addr != guarded + 8) {
    below(Deep, jumpBack);
  }
  mprotect(guarded, 1, PROT_READ | PROT_WRITE);
}

static void touch(void) { *(volatile char*)(guarded + 8) = 1; }
static void crash(void) { *(volatile char*)(intptr_t)sink = 1; }

static void faults(void) {
  guarded = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
  SHOW(below(Deep, touch) + guarded[8]);
  if (sigsetjmp(target, 1) == 0) {
    below(Deep, crash);
  }
  handle(SIGSEGV, SIG_DFL, 0);
  fflush(stdout);
  below(Deep, crash);
}

static void leaveHandler(int signal) {
  stack_t stack;
  SHOW(signal == SIGSEGV && sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_ONSTACK);
  below(Deep, jumpBack);
}

static void overflowStack(void) {
  static char alternate[65536];
  sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
  handle(SIGSEGV, leaveHandler, SA_ONSTACK);
  for (volatile int round = 0; round < 2; ++round) {
    if (sigsetjmp(target, 1) == 0) {
      below(round == 0 ? Deep : 1 << 30, crash);
    }
    SHOW(below(Deep, nothing));
  }
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static _Thread_local int perThread;
static int total;
static int atomicTotal;

static void leaveThread(void) { pthread_exit(&total); }

static void* work(void* argument) {
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < 300; ++i) {
    perThread += below(Deep, nothing);
    __atomic_fetch_add(&atomicTotal, 1, __ATOMIC_RELAXED);
  }
  pthread_mutex_lock(&mutex);
  total += perThread;
  pthread_mutex_unlock(&mutex);
  below(Deep, argument != NULL ? leaveThread : nothing);
  return NULL;
}

static void sleepForever(void) {
  while (pause() < 0) {
  }
}

static void* waitToBeCancelled(void* argument) {
  pthread_cleanup_push((void (*)(void*))(void (*)(void))puts, argument);
  below(Deep, sleepForever);
  pthread_cleanup_pop(0);
  return NULL;
}

static void threads(void) {
  pthread_t all[4];
  void* result = NULL;
  pthread_barrier_init(&barrier, NULL, 4);
  for (int i = 0; i < 4; ++i) {
    pthread_create(&all[i], NULL, work, i % 2 != 0 ? all : NULL);
  }
  for (int i = 0; i < 4; ++i) {
    pthread_join(all[i], &result);
    SHOW(result == &total);
  }
  SHOW(total + atomicTotal);
  pthread_create(all, NULL, waitToBeCancelled, "cleaned up");
  usleep(1000);  // either order gives the same output
  pthread_cancel(all[0]);
  pthread_join(all[0], &result);
  SHOW(result == PTHREAD_CANCELED);
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(all, NULL, work, NULL);
  SHOW_ERROR(setgid(getgid()));
  pthread_barrier_wait(&barrier);
  pthread_exit(NULL);
}

static void showEnd(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  printf("%d %s\n", WEXITSTATUS(status),
         WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exit");
  fflush(stdout);
}

static pid_t forked;

static void forkHere(void) { forked = fork(); }

static void processes(void) {
  const int sum = below(Deep, forkHere);
  if (forked == 0) {
    _exit(sum % 256);
  }
  showEnd(forked);
  forkHere();
  if (forked == 0) {
    raise(SIGUSR2);
  }
  showEnd(forked);
  SHOW(system("exit 3"));
  SHOW_ERROR(execl("missing", "missing", NULL));
  fflush(stdout);
  exit(9);
}

static void execSelf(void) {
  char* arguments[] = {"renamed", "greet", NULL};
  char* environment[] = {"LD_GREETING=hello", NULL};
  posix_spawn(&forked, self, NULL, NULL, arguments, environment);
  showEnd(forked);
  SHOW_ERROR(execve("/proc/self/exe", arguments, environment));
}

static void greet(void) { printf("%s %s %d\n", self, getenv("LD_GREETING"), environ[1] == NULL); }

enum { InheritedCounter = 40 };

static void passCounter(void) {
  dup2(eventfd(300, 0), InheritedCounter);
  execl(self, self, "counter", NULL);
}

static void inheritedCounter(void) {
  eventfd_t count = 0;
  SHOW_ERROR(eventfd_read(InheritedCounter, &count));
  SHOW(count);
}

// A datagram to itself, on loopback.
static void packetOptions(void) {
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof own;
  SHOW_ERROR(bind(fd, (struct sockaddr*)&own, size));
  SHOW_ERROR(getsockname(fd, (struct sockaddr*)&own, &size));
  SHOW_ERROR(setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &own.sin_addr, sizeof own.sin_addr));
  SHOW_ERROR(setsockopt(fd, IPPROTO_IP, IP_PKTINFO, &(int){1}, sizeof(int)));
  SHOW_ERROR(sendto(fd, "", 0, 0, (struct sockaddr*)&own, size));
  long control[16] = {0};
  struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
  SHOW_ERROR(recvmsg(fd, &message, 0));
  struct in_pktinfo info;
  memcpy(&info, (char*)control + CMSG_LEN(0), sizeof info);
  printf("%d %s\n", info.ipi_ifindex, inet_ntoa(info.ipi_addr));
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } parts[] = {
      {"integers", integers},
      {"floats", floats},
      {"files", files},
      {"descriptors", descriptors},
      {"terminal", terminal},
      {"jumps", jumps},
      {"alloca", jumpAfterAlloca},
      {"backtrace", unwinding},
      {"contexts", switchContexts},
      {"uc_link", finishContexts},
      {"signals", signals},
      {"faults", faults},
      {"overflow", overflowStack},
      {"threads", threads},
      {"processes", processes},
      {"exec", execSelf},
      {"greet", greet},
      {"inherit", passCounter},
      {"counter", inheritedCounter},
      {"packets", packetOptions},
  };
  self = argv[0];
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  for (size_t i = 0; argc == 2 && i < sizeof parts / sizeof *parts; ++i) {
    if (strcmp(argv[1], parts[i].name) == 0) {
      below(10, parts[i].run);
      return 0;
    }
  }
  return 2;
}
