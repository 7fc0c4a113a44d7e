// Tries each way of changing or displacing the monitor's region, and prints the outcomes. Without
// a monitor it takes ordinary memory instead.

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

static char* anonymous(char* place, size_t size, int flags) {
  return mmap(place, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static char* findRegion(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[512];
  void* start = NULL;
  while (maps != NULL && fgets(line, sizeof line, maps) != NULL) {
    if (strstr(line, "memfd:chaperone") != NULL && sscanf(line, "%p", &start) == 1) {
      return start;
    }
  }
  return anonymous(NULL, 2 * PAGE, 0) + PAGE;
}

static bool protect(char* at) { return mprotect(at, PAGE, PROT_READ | PROT_WRITE) == 0; }
static bool unmap(char* at) { return munmap(at, PAGE) == 0; }
static bool unmapFromBelow(char* at) { return munmap(at - PAGE, PAGE + 1) == 0; }
static bool mapOver(char* at) { return anonymous(at, PAGE, MAP_FIXED) == at; }
static bool dropAtFork(char* at) { return madvise(at, PAGE, MADV_DONTFORK) == 0; }

static bool move(char* from, char* to) {
  return mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to;
}
static bool moveAway(char* at) { return move(at, anonymous(NULL, PAGE, 0)); }
static bool moveOver(char* at) { return move(anonymous(NULL, PAGE, 0), at); }

static bool attachOver(char* at) {
  const int segment = shmget(IPC_PRIVATE, PAGE, 0600);
  const bool attached = shmat(segment, at, SHM_REMAP) == at;
  shmctl(segment, IPC_RMID, NULL);
  return attached;
}

static bool writeByProc(char* at) {
  const int memory = open("/proc/self/mem", O_RDWR | O_LARGEFILE);
  return pwrite64(memory, "x", 1, (off64_t)(uintptr_t)at) == 1;
}

static bool writeByCall(char* at) {
  const struct iovec from = {"x", 1};
  const struct iovec to = {at, 1};
  return process_vm_writev(getpid(), &from, 1, &to, 1, 0) == 1;
}

static void attempt(const char* name, bool (*attack)(char*), char* region) {
  if (fork() == 0) {
    dprintf(STDOUT_FILENO, "%s %s\n", name, attack(region) ? "ok" : strerrorname_np(errno));
    _exit(0);
  }
  wait(NULL);
}

int main(void) {
  char* region = findRegion();
  attempt("mprotect", protect, region);
  attempt("munmap", unmap, region);
  attempt("munmap_from_below", unmapFromBelow, region);
  attempt("mmap", mapOver, region);
  attempt("madvise", dropAtFork, region);
  attempt("mremap_away", moveAway, region);
  attempt("mremap_over", moveOver, region);
  attempt("shmat", attachOver, region);
  attempt("proc_mem", writeByProc, region);
  attempt("process_vm_writev", writeByCall, region);
  return 0;
}
