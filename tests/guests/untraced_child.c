// untraced_child clone|clone3: after a line of input, makes a child with CLONE_UNTRACED, which
// prints whether it is traced.

#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char* describeTracing(void) {
  FILE* status = fopen("/proc/self/status", "r");
  char line[256];
  int tracer = 0;
  while (status != NULL && fgets(line, sizeof line, status) != NULL) {
    if (sscanf(line, "TracerPid: %d", &tracer) == 1) {
      return tracer != 0 ? "traced" : "untraced";
    }
  }
  return "unknown";
}

int main(int argc, char** argv) {
  if (argc != 2 || getchar() == EOF) {
    return 2;
  }
  struct clone_args args = {.flags = CLONE_UNTRACED, .exit_signal = SIGCHLD};
  const long child = strcmp(argv[1], "clone3") == 0
                         ? syscall(SYS_clone3, &args, sizeof args)
                         : syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0L, 0L, 0L, 0L);
  if (child == 0) {
    puts(describeTracing());
    return 0;
  }
  return wait(NULL) == child && args.flags == CLONE_UNTRACED ? 0 : 1;
}
