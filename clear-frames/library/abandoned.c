#include "abandoned.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unwind.h>

// For the frames of the function that jumps, and of the unwinder.
enum { Margin = 1024, Alignment = 16 };

// Visible, so that a program and its libraries share one.
__thread uintptr_t chaperoneLowestAbandoned = UINTPTR_MAX;

static __thread uintptr_t stackBegin;
static __thread uintptr_t stackEnd;

static int isOnOwnStack(uintptr_t address) { return stackBegin <= address && address < stackEnd; }

static _Unwind_Reason_Code findOwnStack(struct _Unwind_Context* frame, void* place) {
  *(uintptr_t*)place = _Unwind_GetCFA(frame);
  return isOnOwnStack(*(uintptr_t*)place) ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// A signal handler may run on a stack of its own. What counts then is the frame that it
// interrupted.
void chaperoneNoteDepth(void) {
  uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  stack_t alternate;
  if (!isOnOwnStack(here) && sigaltstack(NULL, &alternate) == 0 &&
      (alternate.ss_flags & SS_ONSTACK) != 0) {
    _Unwind_Backtrace(findOwnStack, &here);
  }
  here -= Margin;
  if (here < chaperoneLowestAbandoned) {
    chaperoneLowestAbandoned = here - (here % Alignment);
  }
}

// This allocates, so it is done when setjmp(3) first returns, and not after a signal handler's
// jump.
static void findStack(void) {
  const int error = errno;
  pthread_attr_t attributes;
  void* begin = NULL;
  size_t size = 0;
  stackEnd = 1;  // an allocator that comes back here must not ask again
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &begin, &size);
    pthread_attr_destroy(&attributes);
  }
  stackBegin = (uintptr_t)begin;
  stackEnd = stackBegin + size;
  errno = error;
}

// Between two stacks lies anything, so both ends must be on the thread's own.
uintptr_t chaperoneAbandonedStack(void) {
  if (stackEnd == 0) {
    findStack();
  }
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  const uintptr_t lowest = chaperoneLowestAbandoned;
  chaperoneLowestAbandoned = UINTPTR_MAX;
  return stackBegin <= lowest && lowest < here && here < stackEnd ? lowest : UINTPTR_MAX;
}
