// `smash HOW WHEN` damages a saved frame of its own, so that a return leads to target().
//
// HOW:  overrun (a buffer, up through the caller's frame), poke (the return address alone),
//       pivot (the frame pointer alone), replay (an outer frame's saved words), or none
// WHEN: spilled (after deep calls), flushed (after setjmp), signalled (inside a handler),
//       thrown (spilled, and flushed after the damage), jumped (before a longjmp to the frame),
//       threaded, forked

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { FramePointer = 14, ReturnAddress = 15, FrameWords = 16 };
static const uintptr_t kBias = sizeof(void*) == 8 ? 2047 : 0;

static const char* how;
static const char* when;
static jmp_buf place;
static volatile uintptr_t* victimFrame;
static volatile uintptr_t* outerFrame;
static volatile uintptr_t* volatile buffer;
static volatile int sink;
static uintptr_t fakeStack[8192] __attribute__((aligned(16)));

static int is(const char* word, const char* wanted) { return strcmp(word, wanted) == 0; }

static void target(void) { _exit(write(1, "diverted\n", 9) == 9 ? 66 : 1); }

// The bug. A return goes to 8 bytes after the address.
static void damage(int signal) {
  const uintptr_t address = (uintptr_t)target - 8;
  uintptr_t* fake = &fakeStack[4096];
  (void)signal;
  fake[FramePointer] = (uintptr_t)fake - kBias;
  fake[ReturnAddress] = address;
  if (is(how, "overrun")) {
    for (volatile uintptr_t* word = buffer; word < victimFrame + FrameWords; ++word) {
      *word = word == victimFrame + FramePointer ? fake[FramePointer] : address;
    }
  } else if (is(how, "poke")) {
    victimFrame[ReturnAddress] = address;
  } else if (is(how, "pivot")) {
    victimFrame[FramePointer] = fake[FramePointer];
  } else if (is(how, "replay")) {
    victimFrame[FramePointer] = outerFrame[FramePointer];
    victimFrame[ReturnAddress] = outerFrame[ReturnAddress];
  }
}

SEPARATE static void damageBelow(int depth) {
  if (depth > 0) {
    damageBelow(depth - 1);
  } else if (is(when, "signalled")) {
    raise(SIGUSR1);
  } else {
    jmp_buf unused;
    if (is(when, "flushed")) {
      setjmp(unused);
    }
    damage(0);
    if (is(when, "thrown")) {
      setjmp(unused);
    }
    if (is(when, "jumped")) {
      longjmp(place, 1);
    }
  }
  ++sink;
}

// A function's frame pointer is where its caller's window is saved.
SEPARATE static void copyInput(void) {
  uintptr_t local[4];
  buffer = local;
  victimFrame = __builtin_frame_address(0);
  damageBelow(is(when, "flushed") || is(when, "signalled") ? 0 : 40);
  buffer = NULL;
}

SEPARATE static void victim(void) {
  outerFrame = __builtin_frame_address(0);
  if (!is(when, "jumped") || setjmp(place) == 0) {
    copyInput();
  }
}

SEPARATE static void checkPassword(void) {
  victim();
  puts("checked");
}

SEPARATE static void* serve(void* unused) {
  checkPassword();
  puts("served");
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    return 2;
  }
  how = argv[1];
  when = argv[2];
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setvbuf(stdout, NULL, _IONBF, 0);
  signal(SIGUSR1, damage);
  int status = 0;
  if (is(when, "threaded")) {
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    pthread_join(thread, NULL);
  } else if (is(when, "forked") && fork() != 0) {
    wait(&status);
    return WIFSIGNALED(status) ? raise(WTERMSIG(status)) : WEXITSTATUS(status);
  } else {
    serve(NULL);
  }
  return 0;
}
