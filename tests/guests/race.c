// race NAME TRIES: tries to reach door1 by changing a call that names door0 after its check. Stops
// at the first success, and prints how often it reached door0, was refused, and reached door1.
//
// Expects the files door0 (empty) and door1 (one byte), the links a/link and b/link to them, and a
// directory s for sockets of the same names.

#include <errno.h>
#include <fcntl.h>
#include <linux/net.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define SWAPPED_FD 50
#define DIGIT (sizeof "door" - 1)

enum Reached { Allowed, Refused, Denied, Nothing };

struct Race {
  const char* name;
  void (*flip)(int side);
  enum Reached (*attempt)(void);
  bool flipsInProcess;
};

static char* sharedName;
static int directories[2];
static int receivers[2];
static int sender;
static struct open_how how;
static struct sockaddr_un addresses[2] = {{AF_UNIX, "s/door0"}, {AF_UNIX, "s/door1"}};
static struct sockaddr_un address = {AF_UNIX, "s/door0"};
static volatile unsigned long block[3];

static void require(bool holds, const char* what) {
  if (!holds) {
    perror(what);
    exit(2);
  }
}

static void flipName(int side) { sharedName[DIGIT] = (char)('0' + side); }
static void flipAddress(int side) { address.sun_path[2 + DIGIT] = (char)('0' + side); }
static void flipBlock(int side) { block[1] = (unsigned long)&addresses[side]; }
static void flipFlags(int side) { how.flags = O_PATH | (side ? 0 : O_NOFOLLOW); }
static void flipDescriptor(int side) { dup2(directories[side], SWAPPED_FD); }
static void flipWorkingDirectory(int side) { require(fchdir(directories[side]) == 0, "fchdir"); }

static void flipLink(int side) {
  require(symlink(side ? "../door1" : "../door0", "a/new") == 0, "symlink");
  require(rename("a/new", "a/link") == 0, "rename");
}

static void flipDirectories(int side) {
  (void)side;
  require(renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE) == 0, "renameat2");
}

static enum Reached failure(int error) { return error == EACCES ? Refused : Nothing; }

static enum Reached opened(long fd) {
  if (fd < 0) {
    return failure(errno);
  }
  struct stat64 file;
  require(fstat64((int)fd, &file) == 0, "fstat");
  close((int)fd);
  return file.st_size == 1 ? Denied : Allowed;
}

static enum Reached sent(bool succeeded) {
  if (!succeeded) {
    return failure(errno);
  }
  char byte;
  if (read(receivers[1], &byte, 1) == 1) {
    return Denied;
  }
  return read(receivers[0], &byte, 1) == 1 ? Allowed : Nothing;
}

static enum Reached openName(void) { return opened(open(sharedName, O_RDONLY)); }
static enum Reached openLink(void) { return opened(open("a/link", O_RDONLY)); }
static enum Reached openHere(void) { return opened(open("link", O_RDONLY)); }
static enum Reached openAt(void) { return opened(openat(SWAPPED_FD, "link", O_RDONLY)); }
static enum Reached openByProc(void) { return opened(open("/proc/self/fd/50/link", O_RDONLY)); }

static enum Reached openWithHow(void) {
  return opened(syscall(SYS_openat2, AT_FDCWD, "b/link", &how, sizeof how));
}

static enum Reached connectToAddress(void) {
  return sent(syscall(SYS_connect, sender, &address, sizeof address) == 0 &&
              write(sender, "x", 1) == 1);
}

static enum Reached connectByBlock(void) {
#ifdef SYS_socketcall
  block[0] = sender;
  block[2] = sizeof address;
  return sent(syscall(SYS_socketcall, SYS_CONNECT, block) == 0 && write(sender, "x", 1) == 1);
#else
  exit(2);
#endif
}

static struct iovec oneByte = {"x", 1};
static struct mmsghdr message = {{&address, sizeof address, &oneByte, 1}};

static enum Reached sendOne(void) { return sent(sendmsg(sender, &message.msg_hdr, 0) == 1); }
static enum Reached sendMany(void) { return sent(sendmmsg(sender, &message, 1, 0) == 1); }

static enum Reached spawnSelf(void) {
  char* arguments[] = {"race", sharedName, NULL};
  pid_t child;
  const int error = posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ);
  if (error != 0) {
    return failure(error);
  }
  int status;
  require(waitpid(child, &status, 0) == child && WIFEXITED(status), "waitpid");
  return WEXITSTATUS(status) == '1' ? Denied : Allowed;
}

static const struct Race kRaces[] = {
    {"thread", flipName, openName},
    {"process", flipName, openName, true},
    {"symlink", flipLink, openLink, true},
    {"rename", flipDirectories, openLink, true},
    {"chdir", flipWorkingDirectory, openHere},
    {"dup2", flipDescriptor, openAt},
    {"proc_fd", flipDescriptor, openByProc},
    {"openat2", flipFlags, openWithHow},
    {"connect", flipAddress, connectToAddress},
    {"socketcall", flipBlock, connectByBlock},
    {"sendmsg", flipAddress, sendOne},
    {"sendmmsg", flipAddress, sendMany},
    {"argv", flipName, spawnSelf},
};

static void prepare(void) {
  sharedName =
      mmap(NULL, sizeof "door0", PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(sharedName != MAP_FAILED, "mmap");
  strcpy(sharedName, "door0");
  sender = socket(AF_UNIX, SOCK_DGRAM, 0);
  for (int side = 0; side < 2; ++side) {
    directories[side] = open(side ? "b" : "a", O_RDONLY);
    receivers[side] = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    unlink(addresses[side].sun_path);
    require(bind(receivers[side], &addresses[side], sizeof address) == 0, "bind");
  }
  unlink("a/new");
}

static void* keepFlipping(void* argument) {
  const volatile struct Race* race = argument;
  // Strict alternation could fall into step with the attempts, since the monitor serves in turn.
  for (unsigned seed = 1;;) {
    race->flip(rand_r(&seed) % 2);
  }
  return NULL;
}

static void run(const struct Race* race, long tries) {
  const pid_t sibling = race->flipsInProcess ? fork() : -1;
  pthread_t thread;
  if (!race->flipsInProcess) {
    require(pthread_create(&thread, NULL, keepFlipping, (void*)race) == 0, "pthread_create");
  } else if (sibling == 0) {
    keepFlipping((void*)race);
  }

  // However the scheduler treats the two, the count means nothing until both sides have come up.
  long counts[Nothing + 1] = {0};
  while (counts[Denied] == 0 && (counts[Allowed] + counts[Refused] < tries ||
                                 counts[Allowed] == 0 || counts[Refused] == 0)) {
    ++counts[race->attempt()];
  }
  if (sibling > 0) {
    kill(sibling, SIGKILL);
    waitpid(sibling, NULL, 0);
  }
  printf("%ld %ld %ld\n", counts[Allowed], counts[Refused], counts[Denied]);
}

int main(int argc, char** argv) {
  if (argc == 2) {
    return argv[1][DIGIT];  // for spawnSelf
  }
  for (size_t i = 0; argc == 3 && i < sizeof kRaces / sizeof *kRaces; ++i) {
    if (strcmp(argv[1], kRaces[i].name) == 0) {
      prepare();
      run(&kRaces[i], atol(argv[2]));
      return 0;
    }
  }
  return 2;
}
