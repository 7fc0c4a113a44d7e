#include "start_up.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol.h"

static struct Setting setting;
static enum { Unknown, Searching, Found } progress;

void askSupervisor(uintptr_t request, size_t size) {
  const int error = errno;
  syscall(SYS_munmap, request, size);
  errno = error;
}

static const void* homeOf(const void* function) {
  struct dl_find_object found;
  return _dl_find_object((void*)function, &found) == 0 ? found.dlfo_link_map : NULL;
}

bool isPartOfAllocator(const void* function) { return homeOf(function) == homeOf(setting.free); }

const struct Setting* findSetting(void) {
  if (progress != Unknown) {
    return progress == Found ? &setting : NULL;
  }
  progress = Searching;
  setting.malloc = dlsym(RTLD_NEXT, "malloc");
  setting.free = dlsym(RTLD_NEXT, "free");
  setting.realloc = dlsym(RTLD_NEXT, "realloc");
  size_t (*usableSize)(void*) = dlsym(RTLD_NEXT, "malloc_usable_size");
  // The C library's would misread the blocks of another allocator.
  if (isPartOfAllocator(usableSize) && isPartOfAllocator(setting.realloc) &&
      isPartOfAllocator(setting.malloc)) {
    setting.usableSize = usableSize;
    setting.isGlibc = isPartOfAllocator(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
  } else {
    askSupervisor(SHRED_REQUEST_GIVE_UP, 0);
  }
  progress = Found;
  return &setting;
}

static void readOrders(char* switches) {
  setting.pagesAreCleared = switches[SHRED_SWITCH_PAGES] == 'y';
  if (switches[SHRED_SWITCH_STATS] == 'y') {
    const uintptr_t room = (uintptr_t)switches + SHRED_SWITCH_COUNT;
    setting.counter = (uint64_t*)((room + SHRED_COUNTER_ALIGNMENT - 1) & -SHRED_COUNTER_ALIGNMENT);
  }
}

// It runs before every other initializer, so no code of the program sees our entries. The auxiliary
// vector is found by walking past the environment, so what we free up becomes part of it.
__attribute__((constructor)) static void start(int argc, char** argv, char** environment) {
  (void)argc;
  (void)argv;
  char** marker = NULL;
  char** end = environment;
  for (; *end != NULL; ++end) {
    if (strncmp(*end, SHRED_MARKER, strlen(SHRED_MARKER)) == 0) {
      marker = end;
    }
  }
  if (marker != NULL && (end - marker) % 2 == 0) {
    readOrders(*marker + strlen(SHRED_MARKER));
    for (*marker++ = NULL; marker < end; marker += 2) {
      marker[0] = (char*)AT_IGNORE;
      marker[1] = NULL;
    }
  }
  findSetting();
}
