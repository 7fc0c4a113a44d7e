// lent_memory WAY: lends filled memory to a pipe and is done with it in that way. Then it prints
// how many bytes of the filling the pipe gives, and how many are left beside the loan.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { Size = 32 << 10, Offset = 4100, Lent = 16000, Header = 64, Many = 12 };

static int channel[2];

static void lend(char* bytes, size_t size) {
  const struct iovec piece = {bytes, size};
  if (syscall(SYS_vmsplice, channel[1], &piece, 1, 0) != (long)size) {
    exit(1);
  }
}

static size_t countFill(const volatile char* bytes, size_t size, char fill) {
  size_t count = 0;
  for (size_t i = 0; i < size; ++i) {
    count += bytes[i] == fill;
  }
  return count;
}

// Through pointers, so that the compiler keeps all that we do to a dying block.
static void (*volatile drop)(void*) = free;
static void* (*volatile resize)(void*, size_t) = realloc;
static void* (*volatile allocate)(size_t) = malloc;

static char* filled(size_t size) { return memset(allocate(size), 'A', size); }

__attribute__((noinline)) static void lendFromFrame(void) {
  char frame[4 * Size];
  lend(memset(frame, 'A', Lent), Lent);
  for (int i = 0; i < 9; ++i) {
    ((volatile char*)frame)[Size + i] = (char)("TUBNQ.PG."[i] - 1);
  }
}

static size_t drain(void) {
  static char bytes[Lent];
  const ssize_t count = read(channel[0], bytes, sizeof bytes);
  return countFill(bytes, count > 0 ? (size_t)count : 0, 'A');
}

int main(int argc, char** argv) {
  const char* way = argv[argc - 1];
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (pipe(channel) != 0) {
    return 1;
  }
  char* block = filled(Size);
  allocate(Size);
  if (strcmp(way, "frame") == 0) {
    char byte = 0;
    lendFromFrame();
    if (write(STDOUT_FILENO, "0 done\n", 7) != 7 || read(STDIN_FILENO, &byte, 1) < 0) {
      return 1;
    }
    drop(block);
  } else if (strcmp(way, "small") == 0) {
    char* small[Many];
    for (int i = 0; i < Many; ++i) {
      small[i] = filled(80);
      lend(small[i] + 32, 32);
    }
    for (int i = 0; i < Many; ++i) {
      drop(small[i]);
    }
    drop(block);
  } else {
    lend(block + Offset, Lent);
    drop(strcmp(way, "grow") == 0     ? resize(block, 3 * Size)
         : strcmp(way, "shrink") == 0 ? resize(block, Header)
                                      : block);
  }
  if (strcmp(way, "twice") == 0) {
    drop(allocate(Size));
  }
  const size_t given = drain();
  size_t left = countFill(block + Offset + Lent, Size - Offset - Lent, 'A');
  if (strcmp(way, "reuse") == 0) {
    block = memset(allocate(Size), 'B', Size);
    drop(block);
    left = countFill(block, Size, 'B');
  }
  printf("%zu %zu\n", given, left);
  return 0;
}
