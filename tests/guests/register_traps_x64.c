// Cases in which a tracer could lose track of a call's registers. Each prints what it saw.
//
//   twice    a handled signal ends a wait or a write, and an ignored one comes as the handler
//   returns restart  a read, from a descriptor that the supervisor `rewrite` replaces, is restarted
//   tagged   a name and a mapping are passed through pointers with a tag in their top byte

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AliasFd = 77, RealFd = 78, Size = 1 << 20 };

static char bytes[Size];
static int sink;
static int watcher;

static void require(int holds, const char* what) {
  if (!holds) {
    perror(what);
    exit(1);
  }
}

static void signalWhenAsleep(void) {
  const pid_t sleeper = getpid();
  char name[32];
  snprintf(name, sizeof name, "/proc/%d/stat", sleeper);
  if (fork() != 0) {
    return;
  }
  for (char state = 0; state != 'S'; poll(NULL, 0, 1)) {
    FILE* file = fopen(name, "r");
    require(file != NULL && fscanf(file, "%*d %*s %c", &state) == 1, name);
    fclose(file);
  }
  _exit(kill(sleeper, SIGUSR1));
}

static void handle(void (*handler)(int), int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
}

// The last result stays in its register, where it could pass for the call's descriptor.
static void raiseIgnored(int signal) {
  (void)signal;
  raise(SIGURG);
  dup2(watcher, watcher);
}

static void twice(void) {
  int ends[2];
  require(pipe(ends) == 0, "pipe");
  handle(raiseIgnored, 0);

  watcher = epoll_create1(0);
  signalWhenAsleep();
  const int count = epoll_wait(watcher, &(struct epoll_event){0}, 1, 20000);
  puts(count < 0 ? strerrorname_np(errno) : "timed out");

  watcher = open("/dev/null", O_WRONLY);
  signalWhenAsleep();
  puts(write(ends[1], bytes, Size) < Size ? "short" : "whole");
}

static void feed(int signal) {
  (void)signal;
  require(write(sink, "x", 1) == 1, "write");
}

static void restart(void) {
  int alias[2];
  int real[2];
  require(pipe(alias) == 0 && pipe(real) == 0, "pipe");
  dup2(alias[0], AliasFd);
  dup2(real[0], RealFd);
  require(write(alias[1], "a", 1) == 1, "write");
  sink = real[1];
  handle(feed, SA_RESTART);
  signalWhenAsleep();
  printf("%zd %s\n", read(AliasFd, bytes, 1), bytes);
}

static void* withTag(const void* pointer) {
  return (void*)((uintptr_t)pointer | (uintptr_t)(0xa5ULL << 56));
}

static void tagged(void) {
  require(prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0) == 0, "prctl");
  puts(open(withTag("secret"), O_RDONLY) < 0 ? strerrorname_np(errno) : "opened");
  char* area = mmap(NULL, Size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(area, "STAMP-OF-", sizeof "STAMP-OF-");
  require(munmap(withTag(area), Size) == 0, "munmap");
}

int main(int argc, char** argv) {
  if (argc != 2) {
    return 2;
  }
  if (strcmp(argv[1], "twice") == 0) {
    twice();
  } else if (strcmp(argv[1], "restart") == 0) {
    restart();
  } else {
    tagged();
  }
  while (wait(NULL) > 0 || errno == EINTR) {
  }
  return 0;
}
