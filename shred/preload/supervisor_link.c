#include "supervisor_link.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct ShredBoard blankBoard;
struct ShredBoard* board = &blankBoard;

// The auxiliary vector is found by walking past the environment, so what we free up becomes part
// of it.
void takeBoard(char** environment) {
  char** marker = NULL;
  char** end = environment;
  for (; *end != NULL; ++end) {
    if (strncmp(*end, SHRED_MARKER, strlen(SHRED_MARKER)) == 0) {
      marker = end;
    }
  }
  if (marker != NULL && (end - marker) % 2 == 0) {
    const uintptr_t room = (uintptr_t)*marker + strlen(SHRED_MARKER);
    board = (struct ShredBoard*)((room + SHRED_BOARD_ALIGNMENT - 1) & -SHRED_BOARD_ALIGNMENT);
    for (*marker++ = NULL; marker < end; marker += 2) {
      marker[0] = (char*)AT_IGNORE;
      marker[1] = NULL;
    }
  }
}

uint32_t askSupervisor(enum ShredRequestKind kind, const void* begin, size_t size) {
  volatile struct ShredRequest request = {kind, 0, {(uintptr_t)begin, (uintptr_t)begin + size}};
  const int error = errno;
  syscall(SYS_munmap, (uintptr_t)SHRED_REQUEST_ADDRESS, &request);
  errno = error;
  return request.answer;
}

bool mayBeLent(const void* begin, size_t size) {
  const uint32_t version = __atomic_load_n(&board->loanVersion, __ATOMIC_ACQUIRE);
  if (version == 0) {
    return false;
  }
  bool overlaps = version % 2 != 0;
  for (size_t i = 0; i < SHRED_LOAN_RANGES; ++i) {
    const volatile struct ShredRange* loan = &board->loans[i];
    overlaps |= loan->begin < (uintptr_t)begin + size && (uintptr_t)begin < loan->end;
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return overlaps || __atomic_load_n(&board->loanVersion, __ATOMIC_RELAXED) != version;
}
