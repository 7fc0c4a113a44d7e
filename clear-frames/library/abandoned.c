#include "abandoned.h"

#include <errno.h>
#include <pthread.h>

// For the frames of the function that jumps, and of the unwinder.
enum { kMargin = 1024, kAlignment = 16 };

// Visible, so that a program and its libraries share one.
__thread uintptr_t chaperone_lowest_abandoned = UINTPTR_MAX;

static __thread uintptr_t stack_begin;
static __thread uintptr_t stack_end;

void chaperone_note_depth(void) {
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0) - kMargin;
  if (here < chaperone_lowest_abandoned) {
    chaperone_lowest_abandoned = here - (here % kAlignment);
  }
}

// This allocates, so it is done when setjmp(3) first returns, and not after a signal handler's
// jump.
static void find_stack(void) {
  const int error = errno;
  pthread_attr_t attributes;
  void* begin = NULL;
  size_t size = 0;
  stack_end = 1;  // an allocator that comes back here must not ask again
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &begin, &size);
    pthread_attr_destroy(&attributes);
  }
  stack_begin = (uintptr_t)begin;
  stack_end = stack_begin + size;
  errno = error;
}

// Between two stacks lies anything, so both ends must be on the thread's own.
uintptr_t chaperone_abandoned_stack(void) {
  if (stack_end == 0) {
    find_stack();
  }
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  const uintptr_t lowest = chaperone_lowest_abandoned;
  chaperone_lowest_abandoned = UINTPTR_MAX;
  return stack_begin <= lowest && lowest < here && here < stack_end ? lowest : UINTPTR_MAX;
}
