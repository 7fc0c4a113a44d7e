// The start of the program, and of each library that it loads later.

#include <dlfcn.h>

#include "clear_on_free.h"
#include "jumps.h"
#include "redirection.h"
#include "runtime_pools.h"
#include "supervisor_link.h"

static void* (*nextDlmopen)(Lmid_t, const char*, int);
static bool hasStarted;

// It must end in a tail call: the search path is that of the object which the call returns to.
static void* openNamespace(Lmid_t nsid, const char* file, int mode) {
  if (nextDlmopen == NULL) {
    nextDlmopen = findNextFunction("dlmopen");
  }
  expectNamespace();
  return nextDlmopen(nsid, file, mode);
}

EXPORTED void* dlmopen(Lmid_t nsid, const char* file, int mode)
    __attribute__((alias("openNamespace")));

static int readLoadCount(struct dl_phdr_info* info, size_t size, void* count) {
  (void)size;
  *(unsigned long long*)count = info->dlpi_adds;
  return 1;
}

// How many objects the loader has added since the last time.
static unsigned long long countNewObjects(void) {
  static unsigned long long known;
  const unsigned long long before = known;
  dl_iterate_phdr(readLoadCount, &known);
  return known - before;
}

// For plug-ins that bind to their own dependencies first. A program that loads none is spared the
// pages that this copies.
static void redirectJumpsAndLoads(void) {
  static bool isDone;
  if (isDone) {
    return;
  }
  isDone = true;
  nextDlmopen = findNextFunction("dlmopen");
  struct Rebinding changes[1 + JumpCount] = {{"dlmopen", nextDlmopen, openNamespace}};
  describeJumps(&changes[1]);
  // Whatever is in between wraps the function, and will look for the next one itself.
  const struct SymbolTable library = symbolsOf(findNextDefiner("gnu_get_libc_version"));
  rebind(&library, changes, 1 + JumpCount);
}

// The start files of every object call the profiler's hook, if there is one, before the object's
// initializers. So we hear of each dlopen(3), under the loader's lock, without wrapping it.
EXPORTED void onInitialization(void) __asm__("__gmon_start__");
void onInitialization(void) {
  const unsigned long long newObjects = hasStarted ? countNewObjects() : 0;
  if (newObjects > 0) {
    redirectAllocators(NULL, 0);
    redirectJumpsAndLoads();
    meetRuntimes(newObjects);
  }
}

// It runs before every other initializer, so no code of the program sees the supervisor's entries.
__attribute__((constructor)) static void start(int argc, char** argv, char** environment) {
  (void)argc;
  (void)argv;
  takeBoard(environment);
  startClearing();
  switchPythonAtStart();
  countNewObjects();
  hasStarted = true;
}
