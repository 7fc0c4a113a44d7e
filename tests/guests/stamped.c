// stamped WAY [TAG]: fills memory with stamps, prints how many, and is done with it in that way.
// It then prints "done" and waits for the end of its input, unless the way was to end.
//
// A stamp is the paper's: a magic string, here "STAMP-OF-" and three letters of TAG, a serial
// number and a checksum.

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MagicSize = 12, StampSize = 20, StackSize = 8 << 10, AreaSize = 2 << 20 };

static const char* tag = "any";
static unsigned serial;

static void require(int holds, const char* what) {
  if (!holds) {
    perror(what);
    exit(1);
  }
}

// Byte by byte, so that no register and no constant ever holds the magic. None crosses a page.
static void stamp(volatile char* bytes, size_t size) {
  for (size_t at = 0; at + StampSize <= size;) {
    if ((uintptr_t)(bytes + at) % 4096 + StampSize > 4096) {
      ++at;
      continue;
    }
    const uint64_t trailer = ((uint64_t)~serial << 32) | serial;
    for (int i = 0; i < StampSize; ++i) {
      const int magic = i < 9 ? "TUBNQ.PG."[i] - 1 : tag[i % 3];
      bytes[at++] = (char)(i < MagicSize ? magic : (int)(trailer >> (8 * (i - MagicSize)) & 0xff));
    }
    ++serial;
  }
}

// Without printf(3): on AArch64 a variadic function saves the vector registers on its stack, and
// they hold the stamps that realloc(3) copied last.
static void say(const char* word) {
  char line[32];
  char* const gap = line + 16;
  char* start = gap;
  for (unsigned rest = serial; rest > 0 || start == gap; rest /= 10) {
    *--start = (char)('0' + rest % 10);
  }
  *gap = ' ';
  char* end = stpcpy(gap + 1, word);
  *end++ = '\n';
  require(write(STDOUT_FILENO, start, (size_t)(end - start)) == end - start, "write");
}

static void* linger(void* unused) {
  say("done");
  for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0;) {
  }
  return unused;
}

// The heap

static void* volatile pin;

// A neighbour keeps it from growing in place, and from going back to the kernel.
static char* stampedBlock(size_t size) {
  char* block = malloc(size);
  pin = malloc(size);
  require(block != NULL, "malloc");
  stamp(block, size);
  return block;
}

static void forSizes(void (*drop)(char*, size_t)) {
  char* blocks[64];
  size_t sizes[64];
  size_t count = 0;
  mallopt(M_MMAP_MAX, 0);
  for (size_t size = StampSize; size < 1 << 20; size += size / 4) {
    sizes[count] = size;
    blocks[count++] = stampedBlock(size);
  }
  while (count-- > 0) {
    drop(blocks[count], sizes[count]);
  }
}

static void dropByFree(char* block, size_t size) {
  (void)size;
  free(block);
}

static void dropByGrowing(char* block, size_t size) {
  volatile char* moved = realloc(block, 3 * size);
  for (size_t i = 0; i < size; ++i) {
    moved[i] = 0;
  }
}

static void dropByShrinking(char* block, size_t size) {
  (void)size;
  pin = realloc(block, 1);
}

static void byFree(void) { forSizes(dropByFree); }
static void byGrowing(void) { forSizes(dropByGrowing); }
static void byShrinking(void) { forSizes(dropByShrinking); }

static void byFreeingHuge(void) {
  mallopt(M_MMAP_MAX, 0);
  const size_t size = (size_t)256 << 20;
  char* block = malloc(size);
  pin = malloc(1 << 20);
  require(block != NULL, "malloc");
  for (size_t at = 0; at < size; at += size / 4) {
    stamp(block + at, 10000);
  }
  stamp(block + size - 10000, 10000);
  free(block);
}

// fclose(3) frees the stream's buffer.
static void byLibrary(void) {
  FILE* stream = fopen("/dev/null", "w");
  char bytes[2000];
  stamp(bytes, sizeof bytes);
  for (size_t i = 0; i < sizeof bytes; ++i) {
    putc(((volatile char*)bytes)[i], stream);
  }
  explicit_bzero(bytes, sizeof bytes);
  pin = malloc(1 << 16);
  fclose(stream);
}

// The stack

// Deep enough that no later frame lies over the stamps, as a hole in live stack.
__attribute__((noinline)) static void stampBelow(int levels) {
  volatile char bytes[StackSize];
  bytes[0] = 0;
  if (levels > 0) {
    stampBelow(levels - 1);
  } else {
    stamp(bytes, sizeof bytes);
  }
  (void)bytes[0];
}

static void byReturning(void) { stampBelow(2); }

static void* returnAndLinger(void* unused) {
  byReturning();
  return linger(unused);
}

static void* returnAndEnd(void* unused) {
  stampBelow(0);
  return unused;
}

static void inThread(void* (*work)(void*)) {
  pthread_t thread;
  require(pthread_create(&thread, NULL, work, NULL) == 0, "pthread_create");
  pthread_join(thread, NULL);
}

static void byReturningInThread(void) {
  inThread(returnAndLinger);
  exit(0);
}

static void byEndingThread(void) { inThread(returnAndEnd); }

static void lingerInHandler(int number) {
  (void)number;
  linger(NULL);
  _exit(0);
}

static void byReturningBeforeHandler(void) {
  const stack_t alternate = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  const struct sigaction action = {.sa_handler = lingerInHandler, .sa_flags = SA_ONSTACK};
  sigaltstack(&alternate, NULL);
  sigaction(SIGUSR1, &action, NULL);
  byReturning();
  raise(SIGUSR1);
}

static void byReturningAndSpinning(void) {
  byReturning();
  say("done");
  for (;;) {
    pin = NULL;
  }
}

static void byCrashing(void) {
  byReturning();
  say("ending");
  abort();
}

// Pages

static char* stampedArea(void) {
  char* area =
      mmap(NULL, AreaSize + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(area != MAP_FAILED, "mmap");
  stamp(area + 4096, AreaSize);
  return area + 4096;
}

static void byUnmapping(void) { munmap(stampedArea(), AreaSize); }
static void byAdvice(void) { madvise(stampedArea(), AreaSize, MADV_DONTNEED); }
static void byRemapping(void) { mremap(stampedArea() - 4096, AreaSize + 4096, 4096, 0); }

static void byUnmappingProtected(void) {
  char* area = stampedArea();
  mprotect(area, AreaSize, PROT_NONE);
  munmap(area, AreaSize);
}

static void byReplacing(void) {
  pin = mmap(stampedArea(), AreaSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void byRemappingOver(void) {
  void* fresh = mmap(NULL, AreaSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mremap(fresh, AreaSize, AreaSize, MREMAP_MAYMOVE | MREMAP_FIXED, stampedArea());
}

static void byBreak(void) {
  sbrk((intptr_t)(-(uintptr_t)sbrk(0) % 4096));
  // The monitor asks for the break the first time, and follows it from then on.
  for (int round = 0; round < 2; ++round) {
    stamp(sbrk(AreaSize / 2), AreaSize / 2);
    sbrk(-AreaSize / 4);
    sbrk(-AreaSize / 4);
  }
}

static void leaveStamps(void) {
  stampedArea();
  say("ending");
}

static void byExit(void) {
  leaveStamps();
  exit(0);
}

static void bySignal(void) {
  leaveStamps();
  raise(SIGKILL);
}

static void byExec(void) {
  leaveStamps();
  execlp("true", "true", NULL);
}

static void* spin(void* unused) {
  for (;;) {
    pin = NULL;
  }
  return unused;
}

static void* execInThread(void* unused) {
  byExec();
  return unused;
}

static void startSpinners(void) {
  pthread_t thread;
  for (int i = 0; i < 2; ++i) {
    pthread_create(&thread, NULL, spin, NULL);
  }
}

static void byExitWithThreads(void) {
  startSpinners();
  byExit();
}

static void byExecWithThreads(void) {
  startSpinners();
  inThread(execInThread);
}

static void byExitUndumpable(void) {
  prctl(PR_SET_DUMPABLE, 0);
  if (fork() == 0) {
    byExit();
  }
  wait(NULL);
  exit(0);
}

// The relatives share every page, and leave at the same moment.
static void byExitOfFamily(void) {
  int gate[2];
  require(pipe(gate) == 0, "pipe");
  leaveStamps();
  fork();
  fork();
  close(gate[1]);
  _exit((int)read(gate[0], gate, 1));
}

static const struct {
  const char* name;
  void (*run)(void);
} kWays[] = {
    {"free", byFree},
    {"grow", byGrowing},
    {"shrink", byShrinking},
    {"huge", byFreeingHuge},
    {"library", byLibrary},
    {"return", byReturning},
    {"thread", byReturningInThread},
    {"thread-end", byEndingThread},
    {"handler", byReturningBeforeHandler},
    {"spin", byReturningAndSpinning},
    {"crash", byCrashing},
    {"munmap", byUnmapping},
    {"protected", byUnmappingProtected},
    {"madvise", byAdvice},
    {"mremap", byRemapping},
    {"mremap-over", byRemappingOver},
    {"map-fixed", byReplacing},
    {"brk", byBreak},
    {"exit", byExit},
    {"kill", bySignal},
    {"exec", byExec},
    {"threads-exit", byExitWithThreads},
    {"threads-exec", byExecWithThreads},
    {"undumpable", byExitUndumpable},
    {"family", byExitOfFamily},
};

int main(int argc, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // for `chaperone residue` under Yama
  tag = argc > 2 ? argv[2] : tag;
  for (size_t i = 0; argc > 1 && strlen(tag) == 3 && i < sizeof kWays / sizeof *kWays; ++i) {
    if (strcmp(argv[1], kWays[i].name) == 0) {
      kWays[i].run();
      linger(NULL);
      return 0;
    }
  }
  return 2;
}
