// Sends signals to processes that sleep in a call, and prints what the calls returned.
//
// usage: interruptions waits|writes ignored|handled
//
// The kernel discards an ignored signal when it is sent, unless the receiver is traced: then it
// wakes the receiver. The cases run side by side, so their lines come in any order.

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Signals keep coming for PESTER_MS, so a wait whose timeout starts anew at each one lasts at
// least that long, while an honest one has ample slack.
#define TIMEOUT_MS 150
#define INTERVAL_MS 20
#define PESTER_MS 5000
#define PAYLOAD_SIZE (1 << 20)

typedef enum { ChildExit, Ignored, Handled } Source;
static const char* const kSourceNames[] = {"child-exit", "ignored", "handled"};

static char payload[PAYLOAD_SIZE];

static double nowMs(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool isReadable(int fd, int timeoutMs) {
  return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeoutMs) > 0;
}

static void doNothing(int signal) { (void)signal; }

static void signalParent(Source source) {
  if (source != ChildExit) {
    kill(getppid(), SIGUSR1);
  } else if (syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) == 0) {
    _exit(0);
  }
}

static void awaitParentAsleep(void) {
  char name[32];
  snprintf(name, sizeof name, "/proc/%d/stat", getppid());
  for (char state = 0; state != 'S'; poll(NULL, 0, 1)) {
    FILE* file = fopen(name, "r");
    if (file == NULL || fscanf(file, "%*d %*s %c", &state) != 1) {
      _exit(1);
    }
    fclose(file);
  }
}

static long waitIn(const char* call, int timeoutMs) {
  const int seconds = timeoutMs / 1000;
  const int rest = timeoutMs % 1000;
  if (strcmp(call, "epoll_wait") == 0) {
    struct epoll_event event;
    return epoll_wait(epoll_create1(0), &event, 1, timeoutMs);
  }
  if (strcmp(call, "sigtimedwait") == 0) {
    sigset_t unsent;
    sigemptyset(&unsent);
    sigaddset(&unsent, SIGUSR2);
    return sigtimedwait(&unsent, NULL, &(struct timespec){seconds, rest * 1000000});
  }
  if (strcmp(call, "recv") == 0) {
    int ends[2];
    const struct timeval timeout = {seconds, rest * 1000};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return recv(ends[0], payload, 1, 0);
  }
  return poll(NULL, 0, timeoutMs);
}

static void tryWait(const char* call, Source source) {
  int done[2];
  if (pipe(done) != 0) {
    exit(1);
  }
  if (fork() == 0) {
    close(done[1]);
    const double end = nowMs() + PESTER_MS;
    for (int gap = INTERVAL_MS; !isReadable(done[0], gap) && nowMs() < end;) {
      signalParent(source);
      gap *= source == Handled ? 2 : 1;  // or a slow machine never gets out of the handler
    }
    _exit(0);
  }

  const int timeoutMs = source == Handled ? PESTER_MS : TIMEOUT_MS;
  const double start = nowMs();
  const long result = waitIn(call, timeoutMs);
  const int error = errno;
  const double elapsed = nowMs() - start;
  close(done[1]);

  // A socket's timeout counts in clock ticks of up to 10 ms.
  const char* timing = elapsed < timeoutMs - 10 ? "early" : "on-time";
  printf("%s %s %s %s\n", call, kSourceNames[source], result < 0 ? strerrorname_np(error) : "0",
         elapsed > PESTER_MS * 0.8 ? "late" : timing);
}

static long writeWith(const char* call, int fd) {
  if (strcmp(call, "writev") == 0) {
    const size_t cut = 100001;
    const struct iovec parts[] = {
        {payload, 7}, {payload + 7, cut - 7}, {payload + cut, PAYLOAD_SIZE - cut}};
    return writev(fd, parts, 3);
  }
  if (strcmp(call, "send") == 0) {
    return send(fd, payload, PAYLOAD_SIZE, 0);
  }
  return write(fd, payload, PAYLOAD_SIZE);
}

// Signals the writer each time it has filled the buffer. Exits with 0 if all came, in order.
static void drain(int fd, Source source) {
  static char received[2 * PAYLOAD_SIZE];
  size_t size = 0;
  for (ssize_t count = 1; count > 0; size += (size_t)count) {
    isReadable(fd, -1);
    awaitParentAsleep();
    signalParent(source);
    awaitParentAsleep();
    count = read(fd, received + size, sizeof received - size);
  }
  _exit(size == PAYLOAD_SIZE && memcmp(received, payload, size) == 0 ? 0 : 1);
}

static void tryWrite(const char* call, Source source) {
  int ends[2];
  if ((strcmp(call, "send") == 0 ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) != 0) {
    exit(1);
  }
  const pid_t reader = fork();
  if (reader == 0) {
    close(ends[1]);
    drain(ends[0], source);
  }
  close(ends[0]);
  const long result = writeWith(call, ends[1]);
  const char* amount = result == PAYLOAD_SIZE ? "whole" : "short";
  printf("%s %s %s ", call, kSourceNames[source], result < 0 ? strerrorname_np(errno) : amount);
  close(ends[1]);

  int status = 0;
  while (waitpid(reader, &status, 0) < 0 && errno == EINTR) {
  }
  puts(status == 0 ? "intact" : "incomplete");
}

static void reapChildren(void) {
  while (wait(NULL) > 0 || errno == EINTR) {
  }
}

static void startCase(void (*attempt)(const char*, Source), const char* call, Source source) {
  if (fork() == 0) {
    const struct sigaction action = {.sa_handler = source == Handled ? doNothing : SIG_IGN};
    sigaction(SIGUSR1, &action, NULL);
    attempt(call, source);
    reapChildren();
    exit(0);
  }
}

int main(int argc, char** argv) {
  static const char* const kWaits[] = {"epoll_wait", "sigtimedwait", "recv", "poll", NULL};
  static const char* const kWrites[] = {"write", "writev", "send", NULL};
  if (argc != 3) {
    return 2;
  }
  for (size_t i = 0; i < PAYLOAD_SIZE; ++i) {
    payload[i] = (char)(i % 251);
  }

  const bool waits = strcmp(argv[1], "waits") == 0;
  void (*attempt)(const char*, Source) = waits ? tryWait : tryWrite;
  for (const char* const* call = waits ? kWaits : kWrites; *call != NULL; ++call) {
    if (strcmp(argv[2], "handled") == 0) {
      startCase(attempt, *call, Handled);
    } else {
      startCase(attempt, *call, ChildExit);
      startCase(attempt, *call, Ignored);
    }
  }
  reapChildren();
  return 0;
}
