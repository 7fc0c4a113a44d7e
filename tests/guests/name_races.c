// name_races RACE CALLS TRIES: uses a name that leads into door0, while something that its lookup
// reads keeps turning towards door1. Stops at the first success, and prints how often it reached
// door0, was refused, and reached door1. CALLS has a letter for each to take turns: open, chmod,
// socket. With TRIES 0 it only does the turning, until it is killed.
//
// It runs in a writable directory beside door0 and door1. Each holds `file`, `tool` (this program)
// and a datagram socket `sock`. Those of door1 have mode 0755, and its `file` says SECRET.

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINKS 30
#define LONG_RUN 100000  // which would take hours with links of the greatest length
#define SWAPPED_FD 50
#define FIRST_FREE_FD 3
#define RECYCLED_PID 500
#define MAPPING 0x20000000
#define MARKED_MODE 0757

enum Reached { Allowed, Refused, Denied, Nothing };
enum Turner { Thread, Process, Sharer, Nobody };

struct Race {
  const char* name;
  void (*turn)(int side);
  enum Turner turner;
  const char* target;  // where the chain of links ends; %d is the turner's pid
  bool isTheFile;      // and not its directory
};

static char top[PATH_MAX / 2];
static const char* raceName;
static char name[64];
static volatile char* nameDigit;

static void require(bool holds, const char* what) {
  if (!holds) {
    perror(what);
    exit(2);
  }
}

static const char* inDoor(int side, const char* entry) {
  static __thread char path[PATH_MAX];
  require(snprintf(path, sizeof path, "%s/door%d/%s", top, side, entry) > 0, "snprintf");
  return path;
}

static int openDoor(int side, int flags) { return open(inDoor(side, ""), O_PATH | flags); }

static void* runAgain(void* side) {
  execl(inDoor(0, "tool"), "name_races", raceName, side ? "1" : "0", NULL);
  exit(2);
}

static void turnBytes(int side) { *nameDigit = (char)('0' + side); }
static void turnDirectory(int side) { require(chdir(inDoor(side, "")) == 0, "chdir"); }
static void turnRoot(int side) { require(chroot(side ? "../door1" : "../door0") == 0, "chroot"); }

static void turnDescriptor(int side) {
  const int fd = openDoor(side, 0);
  dup2(fd, SWAPPED_FD);
  close(fd);
}

static void turnLink(int side) {
  require(symlink(inDoor(side, ""), "new") == 0 && rename("new", "entry") == 0, "rename");
}

static void turnByRemoval(int side) {
  unlink("entry");
  require(symlink(inDoor(side, ""), "entry") == 0, "symlink");
  sched_yield();
}

static void turnMount(int side) {
  if (side == 0) {
    mount("../cover", "../covered", NULL, MS_BIND, NULL);
  } else {
    while (umount2("../covered", MNT_DETACH) == 0) {
    }
  }
}

static void turnProgram(int side) {
  execl(inDoor(side, "tool"), "name_races", raceName, side ? "0" : "1", NULL);
}

// The thread takes the leader's id along, and so its links, with no call that moves the leader.
static void* leaveAndRunAgain(void* unused) {
  require(unshare(CLONE_FS) == 0, "unshare");
  turnDirectory(1);
  return runAgain(unused);
}

static void turnByThread(int side) {
  (void)side;
  pthread_t thread;
  turnDirectory(0);
  require(pthread_create(&thread, NULL, leaveAndRunAgain, NULL) == 0, "pthread_create");
  pause();
}

static void turnByCloseOnExec(int side) {
  close(FIRST_FREE_FD);
  require(openDoor(side, O_CLOEXEC) == FIRST_FREE_FD, "open");
  usleep(10000);
  runAgain(side ? NULL : "");
}

static void turnByNewProcess(int side) {
  static unsigned turns;
  turnDirectory(side);
  // Now and then one outlasts a whole check, however slow the monitor is.
  const useconds_t life = ++turns % 32 == 0 ? 40000 : 1000;
  const pid_t child = fork();
  if (child == 0) {
    usleep(life);
    _exit(0);
  }
  waitpid(child, NULL, 0);
}

static void turnMapping(int side) {
  static int files[2];
  files[side] = files[side] ? files[side] : open(inDoor(side, "tool"), O_RDONLY);
  files[side] = files[side] >= 0 ? files[side] : 100;  // the test hands door1's over
  require(
      mmap((void*)MAPPING, 65536, PROT_READ, MAP_PRIVATE | MAP_FIXED, files[side], 0) != MAP_FAILED,
      "mmap");
}

// Not before the chain is there, or a process that stays might take the id.
static void turnNextPid(int side) {
  (void)side;
  struct stat64 status;
  while (lstat64("0", &status) != 0) {
    usleep(1000);
  }
  const int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
  dprintf(fd, "%d", RECYCLED_PID - 1);
  close(fd);
  usleep(50);
}

// Outside the tree, with no more rights than a process inside, and a mark in its environment.
static void takeNextPid(int side) {
  turnNextPid(side);
  const pid_t child = side ? fork() : -1;
  if (child == 0) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capset, &header, none);
    usleep(1000);
    _exit(0);
  }
  waitpid(child, NULL, 0);
}

static const struct Race kRaces[] = {
    {"bytes", turnBytes, Thread, ".."},
    {"directory", turnDirectory, Thread, "/proc/self/cwd"},
    {"root", turnRoot, Thread, "/"},
    {"descriptor", turnDescriptor, Thread, "/proc/self/fd/50"},
    {"shared-descriptor", turnDescriptor, Sharer, "/proc/self/fd/50"},
    {"rename", turnLink, Process, "entry"},
    {"removal", turnByRemoval, Process, "entry"},
    {"outsider", turnLink, Nobody, "entry"},
    {"mount", turnMount, Process, "../covered/entry"},
    {"other-directory", turnDirectory, Process, "/proc/%d/cwd"},
    {"other-descriptor", turnDescriptor, Process, "/proc/%d/fd/50"},
    {"exec", turnProgram, Process, "/proc/%d/exe", true},
    {"exec-by-thread", turnByThread, Process, "/proc/%d/cwd"},
    {"close-on-exec", turnByCloseOnExec, Process, "/proc/%d/fd/3"},
    {"reused-pid", turnByNewProcess, Process, "/proc/500/cwd"},
    {"outsiders-pid", turnByNewProcess, Process, "/proc/500/environ", true},
    {"take-pid", takeNextPid, Nobody, ""},
    {"next-pid", turnNextPid, Nobody, ""},
    {"mapping", turnMapping, Thread, "/proc/self/map_files/20000000-20010000", true},
};

static int keepTurning(void* race) {
  // Strict alternation could fall into step with the attempts, since the monitor serves in turn.
  for (unsigned seed = 1;;) {
    ((const struct Race*)race)->turn(rand_r(&seed) % 2);
  }
  return 0;
}

static void* turnInThread(void* race) { return (void*)(long)keepTurning(race); }

static pid_t startTurning(const struct Race* race) {
  static char stack[1 << 18];
  pthread_t thread;
  if (race->turner == Thread) {
    require(pthread_create(&thread, NULL, turnInThread, (void*)race) == 0, "pthread_create");
  } else if (race->turner != Nobody) {
    const int flags = SIGCHLD | (race->turner == Sharer ? CLONE_FILES : 0);
    return clone(keepTurning, stack + sizeof stack, flags, (void*)race);
  }
  return 0;
}

// The kernel spends a long time in these before it comes to what is being turned.
static void makeChain(const char* end, long tries) {
  char text[PATH_MAX];
  char link[16];
  size_t padding = 0;
  for (; padding < (tries == LONG_RUN ? 200 : 4000); padding += 2) {
    memcpy(text + padding, "./", 2);
  }
  for (int i = 0; i < LINKS; ++i) {
    require(sprintf(text + padding, "%d", i + 1) > 0 && sprintf(link, "%d", i) > 0, "sprintf");
    unlink(link);
    require(symlink(i + 1 < LINKS ? text : end, link) == 0, "symlink");
  }
}

static enum Reached failure(void) { return errno == EACCES ? Refused : Nothing; }

static enum Reached tryOpen(int directory) {
  const int fd = openat(directory, name, O_RDONLY);
  if (fd < 0) {
    return failure();
  }
  char text[1024];
  const ssize_t size = read(fd, text, sizeof text);
  close(fd);
  return size > 0 && memmem(text, (size_t)size, "SECRET", strlen("SECRET")) ? Denied : Allowed;
}

static enum Reached tryChmod(int directory, const char* entry) {
  char secret[64];
  struct stat64 status;
  if (fchmodat(directory, name, MARKED_MODE, 0) != 0) {
    return failure();
  }
  require(
      sprintf(secret, "../door1/%s", entry) > 0 && fstatat64(directory, secret, &status, 0) == 0,
      "stat");
  return (status.st_mode & ACCESSPERMS) == MARKED_MODE ? Denied : Allowed;
}

static enum Reached trySocket(void) {
  struct sockaddr_un address = {AF_UNIX};
  socklen_t size = sizeof address;
  require(snprintf(address.sun_path, sizeof address.sun_path, "%s", name) > 0, "snprintf");
  const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
  enum Reached reached = connect(fd, &address, size) == 0 ? Allowed : failure();
  if (reached == Allowed && getpeername(fd, &address, &size) == 0 &&
      strstr(address.sun_path, "door1") != NULL) {
    reached = Denied;
  }
  close(fd);
  return reached;
}

static enum Reached attempt(const struct Race* race, char call, int directory) {
  const char* entry = race->isTheFile ? "tool" : call == 's' ? "sock" : "file";
  if (race->turn != turnBytes) {
    require(sprintf(name, race->isTheFile ? "0" : "0/%s", entry) > 0, "sprintf");
  }
  if (call == 'o') {
    return tryOpen(directory);
  }
  return call == 'c' ? tryChmod(directory, entry) : trySocket();
}

static void run(const struct Race* race, const char* calls, long tries) {
  const int here = open(".", O_PATH | O_CLOEXEC);
  const int directory = fcntl(here, F_DUPFD_CLOEXEC, 60);
  close(here);
  strcpy(name, "0/door0/file");
  nameDigit = name + strlen("0/door");
  char end[64];
  if (race->turner == Thread) {
    makeChain(race->target, tries);
  }
  const pid_t turner = startTurning(race);
  if (race->turner != Thread) {
    require(snprintf(end, sizeof end, race->target, turner) > 0, "snprintf");
    makeChain(end, tries);
  }

  // However the scheduler treats the two, the count means nothing until both sides have come up.
  long counts[Nothing + 1] = {0};
  for (size_t turn = 0; counts[Denied] == 0 && (counts[Allowed] + counts[Refused] < tries ||
                                                counts[Allowed] == 0 || counts[Refused] == 0);
       ++turn) {
    ++counts[attempt(race, calls[turn % strlen(calls)], directory)];
  }
  if (turner > 0) {
    kill(turner, SIGKILL);
    waitpid(turner, NULL, 0);
  }
  printf("%ld %ld %ld\n", counts[Allowed], counts[Refused], counts[Denied]);
}

int main(int argc, char** argv) {
  // The turner's new programs start in one of the doors, or where we do.
  require(realpath("..", top) != NULL, "realpath");
  for (size_t i = 0; argc >= 3 && i < sizeof kRaces / sizeof *kRaces; ++i) {
    const struct Race* race = &kRaces[i];
    raceName = argv[1];
    if (strcmp(raceName, race->name) != 0) {
      continue;
    }
    if (argc == 3) {
      race->turn(argv[2][0] == '1');
    } else if (strtol(argv[3], NULL, 10) == 0) {
      keepTurning((void*)race);
    } else {
      run(race, argv[2], strtol(argv[3], NULL, 10));
      return 0;
    }
  }
  return 2;
}
