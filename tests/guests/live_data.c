// live_data CASE...: keeps data where a careless shredder would take it for dead, and prints for
// each case whether it is intact.

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { Size = 32 << 10, StackSize = 64 << 10, Fill = 0x5a, MsealNumber = 462 };

static int isFilled(const volatile char* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    if (bytes[i] != Fill) {
      return 0;
    }
  }
  return 1;
}

static char* mapFilled(int flags, int fd) {
  return memset(mmap(NULL, Size, PROT_READ | PROT_WRITE, flags, fd, 0), Fill, Size);
}

static char* privateArea(void) { return mapFilled(MAP_PRIVATE | MAP_ANONYMOUS, -1); }

static int inChild(int (*work)(void)) {
  int status = 1;
  if (fork() == 0) {
    _exit(!work());
  }
  return wait(&status) > 0 && status == 0;
}

// Pages

static int sharedMemory(void) {
  char* area = mapFilled(MAP_SHARED | MAP_ANONYMOUS, -1);
  if (fork() == 0) {
    memset(area, Fill, Size);
    madvise(area, Size, MADV_DONTNEED);
    _exit(isFilled(area, Size));
  }
  wait(NULL);
  return isFilled(area, Size);
}

static int mappedFile(void) {
  static char bytes[Size];
  const int fd = open(".", O_TMPFILE | O_RDWR, 0600);
  if (ftruncate(fd, Size) != 0 || munmap(mapFilled(MAP_SHARED, fd), Size) != 0) {
    return 0;
  }
  char* copy = memset(mapFilled(MAP_PRIVATE, fd), 1, Size);
  madvise(copy, Size, MADV_DONTNEED);
  return read(fd, bytes, Size) == Size && isFilled(bytes, Size) && isFilled(copy, Size);
}

static int forkedCopy(void) {
  char* area = privateArea();
  if (fork() == 0) {
    _exit(munmap(area, Size / 2));
  }
  wait(NULL);
  return isFilled(area, Size);
}

static int vforkParent(void) {
  char* area = privateArea();
  if (vfork() == 0) {  // NOLINT(bugprone-unsafe-functions)
    _exit(0);
  }
  if (vfork() == 0) {  // NOLINT(bugprone-unsafe-functions)
    execl("/bin/true", "true", NULL);
    _exit(1);
  }
  while (wait(NULL) > 0) {
  }
  return isFilled(area, Size);
}

static pthread_t leader;

static void* outliveLeader(void* area) {
  pthread_join(leader, NULL);
  _exit(!isFilled(area, Size));
}

static int leaveThreadBehind(void) {
  pthread_t thread;
  leader = pthread_self();
  pthread_create(&thread, NULL, outliveLeader, privateArea());
  syscall(SYS_exit, 0);
  return 0;
}

static int otherThread(void) { return inChild(leaveThreadBehind); }

// The kernel reaches the shared mutex through the private one.
static int robustMutex(void) {
  static pthread_mutex_t own;
  pthread_mutex_t* shared = (pthread_mutex_t*)mapFilled(MAP_SHARED | MAP_ANONYMOUS, -1);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  int recovered = 0;
  for (int byExec = 0; byExec < 2; ++byExec) {
    pthread_mutex_init(shared, &attributes);
    if (fork() == 0) {
      pthread_mutex_init(&own, &attributes);
      pthread_mutex_lock(shared);
      pthread_mutex_lock(&own);
      _exit(byExec ? execl("/bin/true", "true", NULL) : 0);
    }
    wait(NULL);
    if (pthread_mutex_trylock(shared) == EOWNERDEAD) {
      recovered += pthread_mutex_consistent(shared) == 0 && pthread_mutex_unlock(shared) == 0;
    }
  }
  return recovered == 2;
}

static int splicedPages(void) {
  static char bytes[Size];
  int channel[2];
  int intact = pipe(channel) == 0;
  for (int way = 0; way < 3; ++way) {
    if (fork() == 0) {
      struct iovec piece = {privateArea(), Size};
      vmsplice(channel[1], &piece, 1, 0);
      if (way == 1) {
        munmap(piece.iov_base, Size);
      } else if (way == 2) {
        mremap(piece.iov_base, Size, Size, MREMAP_MAYMOVE | MREMAP_FIXED, privateArea());
      }
      _exit(0);
    }
    wait(NULL);
    intact = intact && read(channel[0], bytes, Size) == Size && isFilled(bytes, Size);
  }
  return intact;
}

static atomic_int isWatching;
static atomic_int sawDamage;

static void* watch(void* area) {
  for (isWatching = 1; isWatching;) {
    sawDamage |= !isFilled(area, Size);
  }
  return NULL;
}

// Another thread reads the area all the while.
static int failingCalls(void) {
  char* area = privateArea();
  pthread_t thread;
  pthread_create(&thread, NULL, watch, area);
  while (!isWatching) {
  }
  int failed = munmap(area + 1, Size - 1) != 0 && munmap(area, SIZE_MAX - 8191) != 0;
  failed &= mmap(area, Size, PROT_READ, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED;
  failed &= mmap(area, Size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
            MAP_FAILED;
  failed &= mremap(area, Size, 4096, 1 << 20) == MAP_FAILED;
  failed &= mremap(privateArea(), Size, Size, MREMAP_FIXED, area) == MAP_FAILED;
  failed &= execl("/dev/null", "null", NULL) != 0 && execl("/none", "none", NULL) != 0;
  failed &= syscall(SYS_brk, 4096) != 4096;
  failed &= mlock(area, Size) == 0 && madvise(area, Size, MADV_DONTNEED) != 0;
  if (syscall(MsealNumber, area, Size, 0) == 0) {
    failed &= munmap(area, Size) != 0;
  }
  isWatching = 0;
  pthread_join(thread, NULL);
  return failed && !sawDamage && isFilled(area, Size);
}

// The mapping merges with the heap, and ends where the failed growth would have.
static int mappingBehindHeap(void) {
  sbrk((intptr_t)(-(uintptr_t)sbrk(0) % Size) + (intptr_t)3 * Size);
  memset((char*)sbrk(0) - Size, Fill, Size);
  sbrk(-Size);
  char* end = sbrk(0);
  char* area = mmap(end, Size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  memset(area, Fill, Size);
  return brk(end + Size) != 0 && brk(end - Size) == 0 && isFilled(area, Size);
}

// For a supervisor that refuses the call.
static int refusedAdvice(void) {
  char* area = privateArea();
  return madvise(area, Size, MADV_DONTNEED) != 0 && isFilled(area, Size);
}

static int reservation(void) {
  const size_t size = sizeof(void*) == 4 ? (size_t)1 << 30 : (size_t)(100ULL << 30);
  for (int round = 0; round < 2; ++round) {
    char* area = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    area[size / 2] = 1;
    if (round == 0) {
      munmap(area, size);
    }
  }
  char* volatile block = malloc((size_t)1 << 30);
  free(block);
  struct rusage usage;
  return getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_minflt < 20000;
}

static int asynchronousWrites(void) {
  aio_context_t context = 0;
  return syscall(SYS_io_setup, 1, &context) == 0;
}

// The ring keeps a registered buffer's pages after they are unmapped.
static int registeredBuffer(void) {
  static char bytes[Size];
  struct io_uring_params setup = {0};
  const struct iovec piece = {privateArea(), Size};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &setup);
  if (syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &piece, 1) != 0) {
    return 0;
  }
  char* queue = mmap(NULL, setup.sq_off.array + sizeof(int), PROT_WRITE, MAP_SHARED, ring, 0);
  struct io_uring_sqe* request =
      mmap(NULL, sizeof *request, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
  munmap(piece.iov_base, Size);
  const int file = memfd_create("written", 0);
  *request = (struct io_uring_sqe){
      .opcode = IORING_OP_WRITE_FIXED, .fd = file, .addr = (uintptr_t)piece.iov_base, .len = Size};
  queue[setup.sq_off.tail] = 1;
  syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
  return pread(file, bytes, Size, 0) == Size && isFilled(bytes, Size);
}

// A kernel that cannot move a range with a hole may unmap the destination before it fails.
static int movedHole(void) {
  const size_t page = (size_t)getpagesize();
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
  char* from = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, flags, -1, 0);
  char* to = memset(mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, flags, -1, 0), Fill, 3 * page);
  munmap(from + page, page);
  return mremap(from, 3 * page, 3 * page, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to ||
         isFilled(to + page, page);
}

static int splicedBlock(void) {
  static char bytes[Size];
  const size_t size = (size_t)1 << 20;
  int channel[2];
  char* block = memset(malloc(size), Fill, size);
  const struct iovec piece = {block + (size / 2), Size};
  const int isLent = pipe(channel) == 0 && vmsplice(channel[1], &piece, 1, 0) == Size;
  free(realloc(block, size / 4));
  return isLent && read(channel[0], bytes, Size) == Size && isFilled(bytes, Size);
}

// The heap

static int growingBlock(void) {
  char* block = NULL;
  size_t copied = 0;
  const size_t size = 100000;
  for (size_t length = 1; length <= size; ++length) {
    const uintptr_t before = (uintptr_t)block;
    block = realloc(block, length);
    copied += (uintptr_t)block != before ? length : 0;
    block[length - 1] = Fill;
  }
  block = realloc(block, size / 3);
  return isFilled(block, size / 3) && copied < 20 * size;
}

static int secondFree(void) {
  void (*volatile release)(void*) = free;
  char* block = malloc(40);
  release(block);
  release(block);
  return 0;
}

// Stacks

static double secondsNow(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

// Long enough for many sweeps, both running and asleep.
static void dawdle(void) {
  for (const double end = secondsNow() + 0.03; secondsNow() < end;) {
  }
  usleep(30000);
}

__attribute__((noinline)) static int keepFrameDuring(void (*work)(void)) {
  char bytes[Size];
  memset(bytes, Fill, sizeof bytes);
  __asm__ volatile("" : : "r"(bytes) : "memory");
  work();
  return isFilled(bytes, sizeof bytes);
}

static ucontext_t mainContext;
static ucontext_t sideContext;

static void switchToSide(void) { swapcontext(&mainContext, &sideContext); }

static int runCoroutineOn(char* stack) {
  getcontext(&sideContext);
  sideContext.uc_stack = (stack_t){.ss_sp = stack, .ss_size = StackSize};
  sideContext.uc_link = &mainContext;
  makecontext(&sideContext, dawdle, 0);
  return keepFrameDuring(switchToSide);
}

static int coroutineOnStack(void) {
  char stack[StackSize];
  return runCoroutineOn(stack);
}

static int coroutineOnHeap(void) {
  char* block = memset(malloc(Size + StackSize), Fill, Size);
  return runCoroutineOn(block + Size) && isFilled(block, Size);
}

static void dawdleInHandler(int number) {
  (void)number;
  dawdle();
}

static void raiseSignal(void) { raise(SIGUSR1); }

static int handlerOnStack(void) {
  char stack[StackSize];
  const stack_t alternate = {.ss_sp = stack, .ss_size = sizeof stack};
  const struct sigaction action = {.sa_handler = dawdleInHandler, .sa_flags = SA_ONSTACK};
  sigaltstack(&alternate, NULL);
  sigaction(SIGUSR1, &action, NULL);
  return keepFrameDuring(raiseSignal);
}

static void* dawdleInThread(void* unused) {
  dawdle();
  return unused;
}

static int threadOnHeap(void) {
  char* block = memset(malloc(Size + StackSize), Fill, Size);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, block + Size, StackSize);
  pthread_create(&thread, &attributes, dawdleInThread, NULL);
  pthread_join(thread, NULL);
  return isFilled(block, Size);
}

static int vforkChild(void) {
  int status = 1;
  if (vfork() == 0) {  // NOLINT(bugprone-unsafe-functions)
    _exit(!keepFrameDuring(dawdle));
  }
  return wait(&status) > 0 && status == 0;
}

// A leaf function keeps its variables below the stack pointer.
__attribute__((noinline)) static int redZone(void) {
  volatile char bytes[96];
  int intact = 1;
  for (size_t i = 0; i < sizeof bytes; ++i) {
    bytes[i] = Fill;
  }
  for (unsigned i = 0; i < 20000000; ++i) {
    intact &= bytes[i % sizeof bytes] == Fill;
  }
  return intact;
}

// Sleeping calls

static void doNothing(void) {}

// It must wake neither early nor, by more than a loaded machine explains, late.
static int timedWait(void) {
  struct epoll_event event;
  keepFrameDuring(doNothing);
  const double start = secondsNow();
  const int result = epoll_wait(epoll_create1(0), &event, 1, 200);
  const double time = secondsNow() - start;
  return result == 0 && time >= 0.2 && time < 5;
}

static int longTransfers(void) {
  const ssize_t size = 8 << 20;
  char* bytes = malloc((size_t)size);
  const int zero = open("/dev/zero", O_RDONLY);
  int isWhole = 1;
  for (int round = 0; round < 10; ++round) {
    isWhole &= read(zero, bytes, (size_t)size) == size;
  }
  int channel[2];
  if (pipe(channel) == 0 && fork() == 0) {
    close(channel[1]);
    dawdle();
    while (read(channel[0], bytes, (size_t)size) > 0) {
    }
    _exit(0);
  }
  isWhole &= write(channel[1], bytes, (size_t)size) == size;
  close(channel[1]);
  return wait(NULL) > 0 && isWhole;
}

static long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

// Each pause would count as two more sleeps.
static int idleThread(void) {
  const long before = sleeps();
  usleep(200000);
  return sleeps() - before < 12;
}

static const struct {
  const char* name;
  int (*isIntact)(void);
} kCases[] = {
    {"shared", sharedMemory},
    {"file", mappedFile},
    {"fork", forkedCopy},
    {"vfork", vforkParent},
    {"other-thread", otherThread},
    {"robust", robustMutex},
    {"vmsplice", splicedPages},
    {"failing", failingCalls},
    {"behind-heap", mappingBehindHeap},
    {"refused", refusedAdvice},
    {"reservation", reservation},
    {"aio", asynchronousWrites},
    {"io-uring", registeredBuffer},
    {"moved-hole", movedHole},
    {"vmsplice-block", splicedBlock},
    {"growing", growingBlock},
    {"second-free", secondFree},
    {"coroutine-on-stack", coroutineOnStack},
    {"coroutine-on-heap", coroutineOnHeap},
    {"handler-on-stack", handlerOnStack},
    {"thread-on-heap", threadOnHeap},
    {"vfork-child", vforkChild},
    {"red-zone", redZone},
    {"timed-wait", timedWait},
    {"transfers", longTransfers},
    {"idle", idleThread},
};

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IONBF, 0);
  for (int word = 1; word < argc; ++word) {
    for (size_t i = 0; i < sizeof kCases / sizeof *kCases; ++i) {
      if (strcmp(argv[word], kCases[i].name) == 0) {
        printf("%s: %s\n", argv[word], kCases[i].isIntact() ? "intact" : "DAMAGED");
      }
    }
  }
  return 0;
}
