// For a guest whose first argument names one of its parts, and whose output is the same as that of
// a native build.

#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(expression) printf("%s = %lld\n", #expression, (long long)(expression))
#define CALL(expression) \
  printf("%s: %s\n", #expression, (long)(expression) == -1 ? strerrorname_np(errno) : "ok")
#define CODE(expression) printf("%s: %s\n", #expression, nameOfCode(expression))

// For a condition that must hold, whatever the oracle says.
#define MUST(condition) require(condition, #condition)

struct Part {
  const char* name;
  void (*run)(void);
};

static inline const char* nameOfCode(int code) { return code == 0 ? "ok" : strerrorname_np(code); }

static inline void require(int holds, const char* text) {
  if (!holds) {
    fprintf(stderr, "false: %s (%s)\n", text, strerror(errno));
    exit(1);
  }
}

static inline void showEnd(pid_t child) {
  int status = 0;
  MUST(waitpid(child, &status, 0) == child);
  if (WIFSIGNALED(status)) {
    printf("killed by %s\n", sigabbrev_np(WTERMSIG(status)));
  } else {
    printf("exited with %d\n", WEXITSTATUS(status));
  }
}

static inline int runPart(const struct Part* parts, const char* name) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (; name != NULL && parts->name != NULL; ++parts) {
    if (strcmp(parts->name, name) == 0) {
      parts->run();
      return 0;
    }
  }
  return 2;
}
