// longjmp(3) and setcontext(3). A program that uses them to go down its stack keeps live frames
// where a sweep sees dead ones, and the supervisor must hear of that.

#include "jumps.h"

#include <setjmp.h>
#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include "saved_context.h"
#include "supervisor_link.h"

// Coroutines with stacks of their own also seem to jump down, and far too often to ask each time.
static const unsigned kMostQuestions = 16;

// A frame that has made a call has a return address this close to its stack pointer.
static const uintptr_t kNearby = 64;
static const uintptr_t kPage = 4096;  // or a divisor of it

static const char kNames[JumpCount][12] = {"longjmp", "_longjmp", "siglongjmp", "setcontext",
                                           "swapcontext"};

static void* nextJump(enum Jump jump) {
  static void* found[JumpCount];
  if (found[jump] == NULL) {
    found[jump] = findNextFunction(kNames[jump]);
  }
  return found[jump];
}

static bool holdsNothing(uintptr_t frame) {
  const uintptr_t pageEnd = (frame + kPage - 1) & -kPage;
  const uintptr_t end = frame + kNearby < pageEnd ? frame + kNearby : pageEnd;
  for (uintptr_t word = end; word > frame - kNearby;) {
    word -= sizeof word;
    if (*(const uintptr_t*)word != 0) {
      return false;
    }
  }
  return true;
}

// In this order, no sweep can come between the look at the frame and the end of sweeping.
static void announce(uintptr_t frame) {
  static PER_THREAD unsigned questions;
  if (frame < (uintptr_t)__builtin_frame_address(0) && questions < kMostQuestions) {
    ++questions;
    askSupervisor(ShredJumpDown, (const void*)frame, 0);
  }
  if (holdsNothing(frame)) {
    askSupervisor(ShredJumpToZeros, (const void*)frame, 0);
  }
}

static uintptr_t pointerGuard(void) {
  uintptr_t guard = 0;
  memcpy(&guard, (const char*)getauxval(AT_RANDOM) + sizeof guard, sizeof guard);
  return guard;
}

static uintptr_t savedStackPointer(const void* buffer, uintptr_t guard) {
  const uintptr_t word = ((const uintptr_t*)buffer)[SHRED_JMP_BUF_STACK_POINTER];
  return (uintptr_t)unmangle(word, guard, sizeof word);
}

// The layout of a jmp_buf is no promise of the C library's, so we try it on one of our own.
__attribute__((noinline)) static bool canReadBuffers(uintptr_t guard) {
  jmp_buf probe;
  return _setjmp(probe) == 0 && (uintptr_t)&probe - savedStackPointer(probe, guard) < kPage;
}

__attribute__((noinline)) static void announceBuffer(const void* buffer) {
  static uintptr_t guard;
  static enum { Untried, Readable, Unreadable } layout;
  if (!board->stacksAreSwept) {
    return;
  }
  if (__atomic_load_n(&layout, __ATOMIC_ACQUIRE) == Untried) {
    guard = pointerGuard();
    __atomic_store_n(&layout, canReadBuffers(guard) ? Readable : Unreadable, __ATOMIC_RELEASE);
  }
  if (layout == Readable) {
    announce(savedStackPointer(buffer, guard));
  }
}

__attribute__((noinline)) static void announceContext(const ucontext_t* context) {
  if (!board->stacksAreSwept || context == NULL) {
    return;
  }
#if defined(__x86_64__)
  const uintptr_t frame = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#elif defined(__i386__)
  const uintptr_t frame = (uintptr_t)context->uc_mcontext.gregs[REG_ESP];
#else
  const uintptr_t frame = context->uc_mcontext.sp;
#endif
  // A context that makecontext(3) has just made may have no frame yet.
  const uintptr_t top = (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
  if (top - frame > kNearby) {
    announce(frame);
  }
}

typedef void (*LongJump)(void*, int);

static void jump(void* buffer, int value) {
  announceBuffer(buffer);
  ((LongJump)nextJump(Longjmp))(buffer, value);
}

static void jumpPlainly(void* buffer, int value) {
  announceBuffer(buffer);
  ((LongJump)nextJump(PlainLongjmp))(buffer, value);
}

static void jumpWithSignals(void* buffer, int value) {
  announceBuffer(buffer);
  ((LongJump)nextJump(Siglongjmp))(buffer, value);
}

static int setContext(const ucontext_t* context) {
  announceContext(context);
  return ((int (*)(const ucontext_t*))nextJump(Setcontext))(context);
}

// It must end in a tail call, so that the context which is saved is the caller's.
static int swapContext(ucontext_t* saved, const ucontext_t* context) {
  announceContext(context);
  return ((int (*)(ucontext_t*, const ucontext_t*))nextJump(Swapcontext))(saved, context);
}

#define EXPORT_AS(symbol, function) \
  EXPORTED __typeof__(function) function##Export __asm__(symbol) __attribute__((alias(#function)))

EXPORT_AS("longjmp", jump);
EXPORT_AS("_longjmp", jumpPlainly);
EXPORT_AS("siglongjmp", jumpWithSignals);
EXPORT_AS("setcontext", setContext);
EXPORT_AS("swapcontext", swapContext);

void describeJumps(struct Rebinding* changes) {
  void* const ours[JumpCount] = {jump, jumpPlainly, jumpWithSignals, setContext, swapContext};
  for (enum Jump each = Longjmp; each < JumpCount; ++each) {
    changes[each] = (struct Rebinding){kNames[each], nextJump(each), ours[each]};
  }
}
