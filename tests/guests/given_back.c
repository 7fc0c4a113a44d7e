// given_back LIBRARY FUNCTION:ARGUMENTS...: gives a filled block back through each function, and
// prints how much of the filling is left. LIBRARY is "-" for the global scope.
//
// ARGUMENTS has a letter for each: h a heap of mimalloc's, b the block, p a pointer to it, z its
// size, g a greater size, l a lesser one, a its alignment, 0 and 1 those numbers.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { Size = 64 << 10, Lesser = 16 << 10, Alignment = 16, Fill = 'S', Header = 64 };

typedef uintptr_t (*Function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static void* library;

// cfree, and all of libc_malloc_debug, exist only in an old version.
static Function find(const char* name) {
  const char* versions[] = {"GLIBC_2.0", "GLIBC_2.2.5", "GLIBC_2.17"};
  void* found = dlsym(library, name);
  for (size_t i = 0; found == NULL && i < sizeof versions / sizeof *versions; ++i) {
    found = dlvsym(library, name, versions[i]);
  }
  if (found == NULL) {
    fprintf(stderr, "no %s\n", name);
    exit(1);
  }
  return (Function)found;
}

static size_t countFill(const volatile char* bytes, size_t from, size_t to) {
  size_t count = 0;
  for (size_t i = from; i < to; ++i) {
    count += bytes[i] == Fill;
  }
  return count;
}

static char* allocate(const char* way, uintptr_t heap) {
  if (heap != 0) {
    return (char*)find("mi_heap_malloc")(heap, Size, 0, 0, 0, 0);
  }
  const char* name = strncmp(way, "mi_", 3) == 0   ? "mi_malloc"
                     : strncmp(way, "tc_", 3) == 0 ? "tc_malloc"
                     : strstr(way, "allocx")       ? "mallocx"
                                                   : "malloc";
  return (char*)find(name)(Size, 0, 0, 0, 0, 0);
}

static void giveBack(const char* name, const char* letters) {
  const uintptr_t heap = strchr(letters, 'h') ? find("mi_heap_new")(0, 0, 0, 0, 0, 0) : 0;
  const Function function = find(name);
  char* const block = memset(allocate(name, heap), Fill, Size);
  allocate(name, heap);  // so that it cannot grow in place, nor go back to the kernel
  char* holder = block;
  const uintptr_t values[] = {
      heap, (uintptr_t)block, (uintptr_t)&holder, Size, 3 * Size, Lesser, Alignment, 0, 1};
  const char* const meanings = "hbpzgla01";
  uintptr_t words[6] = {0};
  for (size_t i = 0; letters[i] != '\0'; ++i) {
    words[i] = values[strchr(meanings, letters[i]) - meanings];
  }
  const uintptr_t result = function(words[0], words[1], words[2], words[3], words[4], words[5]);

  const size_t kept = strchr(letters, 'g') ? Size : strchr(letters, 'l') ? Lesser : 0;
  const char* now = strchr(letters, 'p') || name[0] == 'x' ? holder : (char*)result;
  if (kept > 0 && countFill(now, 0, kept) != kept) {
    printf("%s lost data\n", name);
  }
  const size_t left = countFill(block, (kept > 0 && now == block ? kept : 0) + Header, Size);
  printf("%s:%s %s\n", name, letters, left > 0 ? "left" : "cleared");
}

int main(int argc, char** argv) {
  library = strcmp(argv[1], "-") == 0 ? RTLD_DEFAULT : dlopen(argv[1], RTLD_NOW);
  for (int i = 2; i < argc; ++i) {
    const char* name = strsep(&argv[i], ":");
    giveBack(name, argv[i]);
  }
  return 0;
}
