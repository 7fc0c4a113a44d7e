// stack_coroutines JUMP WHEN: carves a coroutine out of the one stack, and then for each byte of
// input leaves a stamp in another thread's dead stack and says "waiting". At the end of the input
// it resumes the coroutine, which prints the value that it kept.
//
// JUMP is longjmp, _longjmp, siglongjmp, context or builtin. WHEN is "late" if the first jump down
// comes after the wait, "early" if there is one before it, and "thread" for that in a thread.

#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

struct Place {
  sigjmp_buf buffer;
  ucontext_t context;
  void* builtin[5];
};

static struct Place scheduler, coroutine;
static const char* jump;
static int isEarly;

static int uses(const char* name) { return strcmp(jump, name) == 0; }

__attribute__((noinline)) static void goTo(struct Place* place) {
  if (uses("builtin")) {
    __builtin_longjmp(place->builtin, 1);
  } else if (uses("longjmp")) {
    longjmp(place->buffer, 1);
  } else if (uses("_longjmp")) {
    _longjmp(place->buffer, 1);
  } else if (uses("siglongjmp")) {
    siglongjmp(place->buffer, 1);
  }
  setcontext(&place->context);
}

static void work(void);

// The gap is the stack for what the scheduler calls.
__attribute__((noinline)) static void enter(struct Place* place) {
  if (place != NULL) {
    goTo(place);
  }
  volatile char* gap = alloca(128 << 10);
  gap[0] = 0;
  work();
}

// With no `to`, it starts the coroutine.
__attribute__((noinline)) static void transfer(struct Place* from, struct Place* to) {
  if (uses("builtin")) {
    if (__builtin_setjmp(from->builtin) == 0) {
      enter(to);
    }
  } else if (uses("context") && to != NULL) {
    swapcontext(&from->context, &to->context);
  } else if (uses("context")) {
    volatile int hasLeft = 0;
    getcontext(&from->context);
    if (hasLeft++ == 0) {
      enter(to);
    }
  } else if (sigsetjmp(from->buffer, 0) == 0) {
    enter(to);
  }
}

__attribute__((noinline)) static void work(void) {
  volatile int value = 42;
  for (int turn = 0; turn <= isEarly; ++turn) {
    transfer(&coroutine, &scheduler);
  }
  printf("%d\n", value);
  fflush(stdout);
  _exit(0);
}

// No constant holds the stamp.
__attribute__((noinline)) static void stampBelow(size_t depth) {
  volatile char* bytes = alloca(depth);
  for (int i = 0; i < 9; ++i) {
    bytes[i] = (char)("TUBNQ.PG."[i] - 1);
  }
}

// Its stack is an ordinary one, so it shows when a sweep has come.
static void* witness(void* unused) {
  for (char byte = 0; read(STDIN_FILENO, &byte, 1) == 1;) {
    stampBelow(32 << 10);
    if (write(STDOUT_FILENO, "waiting\n", 8) != 8) {
      break;
    }
  }
  return unused;
}

static void* schedule(void* unused) {
  transfer(&scheduler, NULL);
  if (isEarly) {
    transfer(&scheduler, &coroutine);
  }
  pthread_t thread;
  pthread_create(&thread, NULL, witness, NULL);
  pthread_join(thread, NULL);
  transfer(&scheduler, &coroutine);
  return unused;
}

int main(int argc, char** argv) {
  (void)argc;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  jump = argv[1];
  isEarly = strcmp(argv[2], "late") != 0;
  if (strcmp(argv[2], "thread") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, schedule, NULL);
    pthread_join(thread, NULL);
  }
  schedule(NULL);
  return 1;
}
