// crowd processes|threads|succession COUNT: many tasks, each of which uses a file of its own.
//
// processes and threads have all of them alive at once. succession runs a few at a time, in ten
// batches. At the peak, or after each batch, it prints "waiting" and reads a line. At the end it
// prints how many succeeded.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define BATCHES 10
#define AT_A_TIME 4

static int arrivals[2];
static int gate[2];

static int useFile(int number) {
  char name[32];
  char other[32];
  struct stat status;
  snprintf(name, sizeof name, "%d.new", number);
  snprintf(other, sizeof other, "%d.old", number);
  if (stat(name, &status) == 0) {
    return 0;
  }
  const int fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
  return fd >= 0 && close(fd) == 0 && chmod(name, 0400) == 0 && rename(name, other) == 0 &&
         unlink(other) == 0;
}

static void waitForTest(void) {
  char line[8];
  puts("waiting");
  fflush(stdout);
  if (fgets(line, sizeof line, stdin) == NULL) {
    clearerr(stdin);
  }
}

static void* takePart(void* number) {
  char byte = 0;
  const int before = useFile((int)(intptr_t)number);
  const int waited = write(arrivals[1], &byte, 1) == 1 && read(gate[0], &byte, 1) == 0;
  return (void*)(intptr_t)(before && waited && useFile((int)(intptr_t)number));
}

static void openGateAfter(int count) {
  char byte = 0;
  while (count > 0 && read(arrivals[0], &byte, 1) == 1) {
    --count;
  }
  waitForTest();
  close(gate[1]);
}

static pid_t forkOrExit(void) {
  const pid_t child = fork();
  if (child < 0) {
    perror("fork");
    exit(2);
  }
  return child;
}

static int reap(int count) {
  int succeeded = 0;
  for (int status = 0; count > 0 && wait(&status) > 0; --count) {
    succeeded += status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
  }
  return succeeded;
}

static int runProcesses(int count) {
  for (intptr_t number = 0; number < count; ++number) {
    if (forkOrExit() == 0) {
      close(gate[1]);
      _exit(takePart((void*)number) == NULL);
    }
  }
  openGateAfter(count);
  return reap(count);
}

static int runThreads(int count) {
  pthread_t* threads = calloc(count, sizeof *threads);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 17);
  for (intptr_t number = 0; number < count; ++number) {
    if (pthread_create(&threads[number], &attributes, takePart, (void*)number) != 0) {
      exit(2);
    }
  }
  openGateAfter(count);
  int succeeded = 0;
  for (int number = 0; number < count; ++number) {
    void* result = NULL;
    pthread_join(threads[number], &result);
    succeeded += result != NULL;
  }
  free(threads);
  return succeeded;
}

// Most exit; some exec, and some die of a signal.
static void liveBriefly(int number) {
  if (!useFile(number)) {
    _exit(1);
  }
  if (number % 16 == 0) {
    execl("/bin/true", "true", NULL);
    _exit(1);
  }
  if (number % 16 == 1) {
    raise(SIGUSR1);
  }
  _exit(0);
}

static int runSuccession(int count) {
  int succeeded = 0;
  for (int number = 1; number <= count; ++number) {
    if (forkOrExit() == 0) {
      liveBriefly(number);
    }
    if (number % (count / BATCHES) == 0) {
      succeeded += reap(AT_A_TIME);
      waitForTest();
    } else if (number % AT_A_TIME == 0) {
      succeeded += reap(AT_A_TIME);
    }
  }
  return succeeded + reap(AT_A_TIME);
}

int main(int argc, char** argv) {
  if (argc != 3 || atoi(argv[2]) < BATCHES || pipe(arrivals) != 0 || pipe(gate) != 0) {
    return 2;
  }
  const int count = atoi(argv[2]);
  if (strcmp(argv[1], "processes") == 0) {
    printf("%d\n", runProcesses(count));
  } else if (strcmp(argv[1], "threads") == 0) {
    printf("%d\n", runThreads(count));
  } else {
    printf("%d\n", runSuccession(count));
  }
  return 0;
}
