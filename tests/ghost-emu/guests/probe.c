// `probe NAME` does something odd or hostile, and prints what became of it.

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <linux/futex.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static sigjmp_buf recovery;
static volatile int sink;

static void report(int signal, siginfo_t* info, void* context) {
  (void)context;
  printf("%s %d\n", sigabbrev_np(signal), info->si_code);
  siglongjmp(recovery, 1);
}

#define TRY(name, statement)         \
  printf("%s: ", name);              \
  if (sigsetjmp(recovery, 1) == 0) { \
    statement;                       \
    puts("nothing");                 \
  }

#define CALL(name, expression) \
  printf("%s: %s\n", name, (long)(expression) == -1 ? strerrorname_np(errno) : "ok")

static char* newPage(int protection) {
  return mmap(NULL, 8192, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void runWords(uint32_t* page, uint32_t first) {
  page[0] = first;
  page[1] = 0x81c3e008;  // retl
  page[2] = 0x01000000;  // nop
  __builtin___clear_cache((char*)page, (char*)(page + 3));
  ((void (*)(void))page)();
}

static void traps(void) {
  const int signals[] = {SIGILL, SIGBUS, SIGSEGV, SIGFPE, SIGTRAP};
  for (int i = 0; i < 5; ++i) {
    sigaction(signals[i], &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO},
              NULL);
  }
  uint32_t* code = (uint32_t*)newPage(PROT_READ | PROT_WRITE | PROT_EXEC);
  char* volatile data = newPage(PROT_READ | PROT_WRITE);
  volatile double zero = 0;
  TRY("nop", runWords(code, 0x01000000));
  TRY("illtrap", runWords(code, 0));
  TRY("undefined", runWords(code, 0x81f80000));
  TRY("privileged", runWords(code, 0x83500000));
  TRY("breakpoint", runWords(code, 0x91d02001));
  TRY("unknown trap", runWords(code, 0x91d02055));
  TRY("no-fault load", runWords(code, 0xc2d81040));
  TRY("unaligned load", sink = *(volatile int*)(data + 2));
  TRY("unaligned jump", ((void (*)(void))((char*)code + 2))());
  TRY("data as code", runWords((uint32_t*)data, 0x01000000));
  TRY("read-only", *(volatile char*)newPage(PROT_READ) = 1);
  TRY("unmapped", munmap(data, 1); sink = *(volatile unsigned char*)data);
  TRY("last address", sink = *(volatile int*)(intptr_t)-4);
  TRY("division", sink = 0; sink = 7 / sink);
  TRY("float trap", feenableexcept(FE_DIVBYZERO); zero = 1 / zero);
}

// Runs random arithmetic, load and store words.
static void noise(unsigned seed) {
  uint32_t* code = (uint32_t*)newPage(PROT_READ | PROT_WRITE | PROT_EXEC);
  static char alternate[65536];
  sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
  for (int signal = SIGILL; signal <= SIGSEGV; ++signal) {
    sigaction(signal,
              &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
  }
  srand(seed);
  for (volatile int i = 0; i < 2000; ++i) {
    const uint32_t word = (uint32_t)rand() << 16 ^ (uint32_t)rand() ^ 1U << 31;
    const uint32_t op3 = word >> 19 & 63;
    // They use only %o0 to %o3, which point nowhere.
    const uint32_t tame =
        (word & ~(31U << 25 | 31U << 14 | 28)) | 8 | (8 + word % 4) << 25 | (8 + i % 4) << 14;
    code[0] = word >> 30 == 2 && op3 >= 0x38 ? 0 : tame;
    code[1] = 0;

    if (sigsetjmp(recovery, 1) == 0) {
      ((void (*)(long, long, long, long))code)(0, -1, (long)(1ULL << 38), (long)(1ULL << 63));
    }
  }
  puts("survived");
}

// `address` is one of the emulator's own.
static void reach(uint64_t address) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO}, NULL);
  char copy[8];
  int ends[2];
  CALL("pipe", pipe(ends));
  if (sizeof(void*) == 8) {
    const int segment = shmget(IPC_PRIVATE, 8192, 0600);
    shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    // The second is where it would be if a guest address were simply added to the guest's base.
    const uint64_t guesses[] = {address, address - 0x200000000000};
    for (int i = 0; i < 2; ++i) {
      char* pointer = (char*)(uintptr_t)(guesses[i] & -8192ULL);
      TRY("load", sink = *(volatile unsigned char*)pointer);
      CALL("write", write(ends[1], pointer, 8));
      CALL("writev", writev(ends[1], &(struct iovec){pointer, 8}, 1));
      CALL("mprotect", mprotect(pointer, 8192, PROT_READ));
      CALL("mmap", mmap(pointer, 8192, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
      CALL("mremap", mremap(pointer, 8192, 16384, MREMAP_MAYMOVE));
      CALL("vmsplice", vmsplice(ends[1], &(struct iovec){pointer, 8}, 1, 0));
      CALL("futex", syscall(SYS_futex, pointer, FUTEX_TRYLOCK_PI));
      CALL("shmat", shmat(segment, pointer, SHM_REMAP | SHM_RND));
      CALL("shmctl", shmctl(segment, IPC_STAT, (struct shmid_ds*)pointer));
      CALL("eventfd", read(eventfd(1, 0), pointer, 8));
    }
  }
  CALL("own file", open("/proc/self/mem", O_RDONLY));
  CALL("link", symlink("/proc/thread-self/mem", "innocent") + open("innocent", O_RDWR));
  CALL("inherited", pread64(100, copy, sizeof copy, (off64_t)address));
  CALL("seek", lseek64(100, (off64_t)address, SEEK_SET));
  CALL("copy", syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getpid(), 0), 100, 0));
  const struct iovec vector = {copy, sizeof copy};
  CALL("process_vm_readv", process_vm_readv(getpid(), &vector, 1, &vector, 1, 0));
}

// Every call that takes no time and harms nothing, with pointers that lead nowhere.
static void badCalls(void) {
  CALL("unknown call", syscall(499));
  CALL("huge number", syscall(-7));
  CALL("unknown ioctl", ioctl(0, 0x12345678, 8));
  CALL("unknown fcntl", fcntl(0, 999, 8));
  CALL("name", syscall(SYS_open, 8, O_RDONLY));
  CALL("result", syscall(SYS_fstat64, 0, 8));
  CALL("vector", syscall(SYS_writev, 1, 8, 2));
  CALL("long vector", syscall(SYS_writev, 1, 8, -1));
  CALL("action", syscall(SYS_rt_sigaction, SIGUSR1, 8, 0, 0, 8));
  CALL("signal", syscall(SYS_rt_sigaction, 65, 0, 0, 0, 8));
  CALL("arguments", syscall(SYS_execve, "/proc/self/exe", 8, 8));
  CALL("poll", syscall(SYS_poll, 8, -1, 0));
  CALL("mapping", mmap(NULL, SIZE_MAX, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  static char name[5000];
  CALL("long name", open(memset(name, 'a', sizeof name - 1), O_RDONLY));
}

__attribute__((noinline)) static int descend(int depth, void (*action)(void)) {
  volatile char padding[1 + (depth * 37 % 200)];
  padding[0] = 1;
  if (depth == 0) {
    action();
    return 0;
  }
  return descend(depth - 1, action) + padding[0];
}

static void jumpOut(void) { siglongjmp(recovery, 1); }
static void exitThread(void) { pthread_exit(NULL); }

static void* abandonThread(void* unused) {
  descend(60, exitThread);
  return unused;
}

// Abandons frames at ever new addresses.
static void abandon(int rounds) {
  for (volatile int i = 0; i < rounds; ++i) {
    if (sigsetjmp(recovery, 0) == 0) {
      descend(20 + (i % 61), jumpOut);
    }
  }
  for (int i = 0; i < rounds / 20; ++i) {
    const size_t size = 1 << 17;
    char* stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    pthread_create(&thread, &attributes, abandonThread, NULL);
    pthread_join(thread, NULL);
    mprotect(stack, size, PROT_NONE);  // so that the next one lies elsewhere
  }
}

static volatile uintptr_t* watchedFrame;
static uintptr_t savedWord;

static void peek(void) { savedWord = watchedFrame[15]; }

__attribute__((noinline)) static void watchCaller(void) {
  watchedFrame = __builtin_frame_address(0);
  sink = descend(40, peek);
}

// Prints what a spill does to a return address.
__attribute__((noinline)) static void showCookie(void) {
  watchCaller();
  printf("%lx\n", (unsigned long)(savedWord ^ (uintptr_t)__builtin_return_address(0)));
  fflush(stdout);
}

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "";
  const uint64_t number = argc > 2 ? strtoull(argv[2], NULL, 0) : 0;
  if (strcmp(name, "traps") == 0) {
    traps();
  } else if (strcmp(name, "noise") == 0) {
    noise((unsigned)number);
  } else if (strcmp(name, "reach") == 0) {
    char line[32];
    puts("ready");
    fflush(stdout);
    reach(strtoull(fgets(line, sizeof line, stdin), NULL, 16));
  } else if (strcmp(name, "calls") == 0) {
    badCalls();
  } else if (strcmp(name, "abandon") == 0) {
    abandon((int)number);
  } else if (strcmp(name, "cookie") == 0) {
    showCookie();
    execl(number != 0 ? argv[0] : "", argv[0], name, NULL);
  } else if (strcmp(name, "exec") == 0) {
    closefrom(3);
    CALL("chdir", chdir("/"));
    CALL("exec", execv(argv[2], argv + 2));
  } else if (strcmp(name, "open") == 0) {
    CALL(argv[2], open(argv[2], O_RDONLY));
  } else {
    return 2;
  }
  return 0;
}
