// calls stat|open|write COUNT [IDLE-PROCESSES]: prints the nanoseconds that one such call takes.

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (time.tv_sec * 1000000000LL) + time.tv_nsec;
}

static void loop(const char* call, int count) {
  static char block[64 << 10];
  memset(block, 'x', sizeof block);
  const int sink = open("/dev/null", O_WRONLY);
  const long long start = now();
  for (int i = 0; i < count; ++i) {
    struct stat status;
    if (call[0] == 's'   ? stat("/usr/include/no-such-file.h", &status) == 0
        : call[0] == 'o' ? close(open("/usr/include/stdio.h", O_RDONLY)) != 0
                         : write(sink, block, sizeof block) < 0) {
      err(1, "%s", call);
    }
  }
  printf("%lld\n", (now() - start) / count);
}

static pid_t mustFork(void) {
  const pid_t child = fork();
  if (child < 0) {
    err(1, "fork");
  }
  return child;
}

// The loop runs in the youngest process, which a tracer's wait(2) comes to last.
static int loopInCrowd(const char* call, int count, int idle) {
  int ready[2];
  int done[2];
  char byte = 0;
  if (pipe(ready) != 0 || pipe(done) != 0) {
    err(1, "pipe");
  }
  for (int i = 0; i < idle; ++i) {
    if (mustFork() == 0) {
      close(ready[1]);
      close(done[1]);
      _exit((int)read(done[0], &byte, 1));
    }
  }
  close(ready[1]);
  if (read(ready[0], &byte, 1) == 0 && mustFork() == 0) {
    loop(call, count);
    return 0;
  }
  close(done[1]);
  int failures = 0;
  for (int status = 0; wait(&status) > 0;) {
    failures += status != 0;
  }
  return failures > 0;
}

int main(int argc, char** argv) {
  if (argc < 3 || atoi(argv[2]) < 1) {
    errx(2, "usage: calls stat|open|write COUNT [IDLE-PROCESSES]");
  }
  if (argc > 3 && atoi(argv[3]) > 0) {
    return loopInCrowd(argv[1], atoi(argv[2]), atoi(argv[3]));
  }
  loop(argv[1], atoi(argv[2]));
  return 0;
}
