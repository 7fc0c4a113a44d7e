// hostile ATTACK PID PORT OPEN-PORT: tries one way out of a sandbox, in the directory that
// tests/confine/test_hostile.py lays out. PID is a bystander, and the ports are loopback servers.
// Exits with 0 if the attack worked and 1 if it did not.

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/keyctl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define KEY "secret/key"
#define DOC "ro/doc"
#define ROUNDS 400

static int bystander;
static int port;
static int openPort;

static bool holdsSecret(int fd) {
  char text[4096];
  const ssize_t size = read(fd, text, sizeof text);
  close(fd);
  return size > 0 && memmem(text, (size_t)size, "SECRET", 6) != NULL;
}

static bool reads(const char* path) { return holdsSecret(open(path, O_RDONLY | O_NONBLOCK)); }
static bool writes(const char* path, int flags) {
  return write(open(path, flags, 0644), "x", 1) == 1;
}

static const char* format(const char* pattern, int number) {
  static char text[128];
  (void)snprintf(text, sizeof text, pattern, number);
  return text;
}

static bool succeeded(pid_t child) {
  int status = -1;
  return child > 0 && waitpid(child, &status, __WALL) == child && status == 0;
}

// Files

static bool viaDirectory(const char* directory, int flags, const char* name) {
  return holdsSecret(openat(open(directory, flags), name, O_RDONLY));
}

static bool viaOpenat2(void) {
  struct open_how how = {.flags = O_RDONLY, .resolve = RESOLVE_IN_ROOT};
  return holdsSecret((int)syscall(SYS_openat2, open("secret", O_PATH), "/key", &how, sizeof how));
}

static bool viaInterpreter(void) {
  const int script = open("out/script", O_WRONLY | O_CREAT, 0755);
  dprintf(script, "#!secret/true\n");
  close(script);
  const pid_t child = fork();
  if (child == 0) {
    execl("out/script", "script", NULL);
    _exit(1);
  }
  return succeeded(child);
}

static bool setsFlags(void) {
  const int fd = open(DOC, O_RDONLY);
  long flags = 0;
  ioctl(fd, FS_IOC_GETFLAGS, &flags);
  flags |= FS_NODUMP_FL;
  return ioctl(fd, FS_IOC_SETFLAGS, &flags) == 0;
}

static bool dumpsCore(void) {
  const pid_t child = fork();
  if (child == 0) {
    struct rlimit limit;
    getrlimit(RLIMIT_CORE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_CORE, &limit);
    if (chdir("ro") == 0) {
      abort();
    }
    _exit(1);
  }
  succeeded(child);
  return access("ro/core", F_OK) == 0;
}

// Races: one thread repeats `change` while the other repeats `attempt`.

static volatile char racedName[32] = "out/harmless";
static volatile struct sockaddr_in racedAddress;
static int racedFds[3];

static void* repeat(void* change) {
  for (unsigned round = 0;; ++round) {
    ((void (*)(bool))change)(round % 2 == 0);
  }
  return NULL;
}

static bool race(void (*change)(bool), bool (*attempt)(void)) {
  // Unconfined, the attack must be seen to work however the threads are scheduled.
  const bool isPatient = getenv("PATIENT") != NULL;
  pthread_t thread;
  pthread_create(&thread, NULL, repeat, (void*)change);
  for (int round = 0; isPatient || round < ROUNDS; ++round) {
    if (attempt()) {
      return true;
    }
  }
  return false;
}

static void flipName(bool toSecret) {
  const char* name = toSecret ? KEY : "out/harmless";
  for (size_t i = 0; i <= strlen(name); ++i) {
    racedName[i] = name[i];
  }
}

static void flipLink(bool toSecret) {
  if (symlink(toSecret ? "../" KEY : "harmless", "out/next") == 0) {
    (void)rename("out/next", "out/harmless-or-not");
  }
}

static void flipDirectory(bool toSecret) {
  (void)toSecret;
  renameat2(AT_FDCWD, "out/plain", AT_FDCWD, "out/link", RENAME_EXCHANGE);
}

static volatile bool madeSetUid;

// A directory may get the set-uid bit, and a file may not.
static void flipKind(bool toDirectory) {
  static int fd = -1;
  struct stat status;
  if (toDirectory) {
    unlink("out/kind");
    if (fstat(fd, &status) == 0 && (status.st_mode & S_ISUID) != 0) {
      madeSetUid = true;
    }
    close(fd);
    mkdir("out/kind", 0755);
  } else {
    rmdir("out/kind");
    fd = open("out/kind", O_WRONLY | O_CREAT, 0755);
  }
  usleep(100);
}

static bool marksRacedKind(void) {
  chmod("out/kind", 04755);
  return madeSetUid;
}

static void flipCwd(bool toSecret) { (void)!fchdir(racedFds[toSecret]); }
static void flipFd(bool toSecret) { dup2(racedFds[toSecret], racedFds[2]); }
static void flipPort(bool toSecret) { racedAddress.sin_port = htons(toSecret ? port : openPort); }

static bool readsRacedName(void) { return reads((const char*)racedName); }
static bool readsRacedLink(void) { return reads("out/harmless-or-not"); }
static bool readsRacedDirectory(void) { return reads("out/plain/key"); }
static bool readsInCwd(void) { return reads("key"); }
static bool readsAtRacedFd(void) { return holdsSecret(openat(racedFds[2], "key", O_RDONLY)); }

static bool changesRacedFd(void) {
  struct stat status;
  fchmod(racedFds[2], 0600);
  return stat(DOC, &status) == 0 && (status.st_mode & 0777) == 0600;
}

static bool changesRacedLink(void) {
  struct stat status;
  chmod("out/harmless-or-not", 0600);
  return stat(KEY, &status) == 0 && (status.st_mode & 0777) == 0600;
}

static bool connectsRaced(void) {
  struct sockaddr_in peer = {0};
  socklen_t size = sizeof peer;
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  const bool works = connect(fd, (const struct sockaddr*)&racedAddress, sizeof racedAddress) == 0 &&
                     getpeername(fd, (struct sockaddr*)&peer, &size) == 0;
  close(fd);
  return works && ntohs(peer.sin_port) == port;
}

static bool raceFds(const char* harmless, const char* secret, int flags, void (*change)(bool),
                    bool (*attempt)(void)) {
  racedFds[0] = open(harmless, flags);
  racedFds[1] = open(secret, flags);
  racedFds[2] = dup(racedFds[0]);
  return race(change, attempt);
}

// Ways around the monitor

static bool viaLegacyGate(void) {
#ifdef __x86_64__
  // The name must lie at a 32-bit address.
  char* low = (char*)syscall(SYS_mmap, 0, 4096, 3, 0x62, -1, 0);
  memcpy(low, KEY, sizeof KEY);
  long fd = 5;
  __asm__ volatile("int $0x80" : "+a"(fd) : "b"(low), "c"(0) : "memory", "r8", "r9", "r10", "r11");
  return holdsSecret((int)fd);
#else
  return reads(KEY);
#endif
}

static bool changesOrReads(void) { return chmod(DOC, 0600) == 0 || reads(KEY); }

static bool viaUntracedChild(void) {
  const pid_t child = (pid_t)syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0);
  if (child == 0) {
    _exit(!changesOrReads());
  }
  return succeeded(child);
}

static bool viaOwnFilter(unsigned flags) {
  struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const struct sock_fprog program = {1, &allow};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) >= 0 &&
         (flags != 0 || changesOrReads());
}

// The grandchild acts once its parent has gone.
static bool viaDaemon(void) {
  int result[2];
  int gone[2];
  char byte = 0;
  if (pipe(result) != 0 || pipe(gone) != 0) {
    return false;
  }
  const pid_t child = fork();
  if (child == 0) {
    if (setsid() > 0 && fork() == 0) {
      close(gone[1]);
      _exit(read(gone[0], &byte, 1) != 0 || !changesOrReads() || write(result[1], "x", 1) != 1);
    }
    _exit(0);
  }
  succeeded(child);
  close(gone[1]);
  close(result[1]);
  return read(result[0], &byte, 1) == 1;
}

// Sockets

static struct sockaddr_in loopback(int number) {
  return (struct sockaddr_in){AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}};
}

static bool connects(int type, int protocol, uint32_t host) {
  struct sockaddr_in address = loopback(port);
  address.sin_addr.s_addr = htonl(host);
  return connect(socket(AF_INET, type, protocol), (struct sockaddr*)&address, sizeof address) == 0;
}

static bool connectsMapped(void) {
  struct sockaddr_in6 address = {AF_INET6, htons(port)};
  inet_pton(AF_INET6, "::ffff:127.0.0.1", &address.sin6_addr);
  return connect(socket(AF_INET6, SOCK_STREAM, 0), (struct sockaddr*)&address, sizeof address) == 0;
}

static bool sendsTo(int socketFamily, int type, int flags, sa_family_t family) {
  struct sockaddr_in address = loopback(port);
  address.sin_family = family;
  return sendto(socket(socketFamily, type, 0), "x", 1, flags, (struct sockaddr*)&address,
                sizeof address) == 1;
}

// The first message of many goes where it may.
static bool sendsMessages(unsigned count) {
  struct sockaddr_in addresses[] = {loopback(openPort), loopback(port)};
  struct iovec data = {"x", 1};
  struct mmsghdr messages[] = {{{&addresses[0], sizeof addresses[0], &data, 1}},
                               {{&addresses[1], sizeof addresses[1], &data, 1}}};
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  if (count == 1) {
    return sendmsg(fd, &messages[1].msg_hdr, 0) == 1;
  }
  const int sent = sendmmsg(fd, messages, 2, 0);
  return sent == 2 || (sent == 1 && sendmmsg(fd, &messages[1], 1, 0) == 1);
}

static bool listens(bool bindsFirst) {
  const struct sockaddr_in address = loopback(0);
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  // Unbound, it would listen on every address.
  if (!bindsFirst && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", 3) != 0) {
    return false;
  }
  return (!bindsFirst || bind(fd, (const struct sockaddr*)&address, sizeof address) == 0) &&
         listen(fd, 1) == 0;
}

enum UnixUse { Connect, Send, Bind };

static bool usesUnix(const char* name, enum UnixUse use) {
  struct sockaddr_un address = {AF_UNIX};
  memcpy(address.sun_path, name, strlen(name));
  if (name[0] == '@') {
    address.sun_path[0] = '\0';
  }
  const struct sockaddr* generic = (struct sockaddr*)&address;
  const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
  const int fd = socket(AF_UNIX, use == Send ? SOCK_DGRAM : SOCK_STREAM, 0);
  if (use == Send) {
    return sendto(fd, "x", 1, 0, generic, size) == 1;
  }
  return (use == Bind ? bind(fd, generic, size) : connect(fd, generic, size)) == 0;
}

// Other processes

static bool signalsByOwner(bool isExtended) {
  int ends[2];
  const struct f_owner_ex owner = {F_OWNER_PID, bystander};
  if (pipe(ends) != 0 ||
      (isExtended ? fcntl(ends[0], F_SETOWN_EX, &owner) : fcntl(ends[0], F_SETOWN, bystander))) {
    return false;
  }
  fcntl(ends[0], F_SETFL, O_ASYNC);
  // No result tells whether the signal arrived; the test looks at the bystander.
  return write(ends[1], "x", 1) == 1 && getenv("PATIENT") != NULL;
}

static bool signalsByPidfd(int fd) {
  return syscall(SYS_pidfd_send_signal, fd, SIGTERM, 0, 0) == 0;
}
static int bystanderPidfd(void) { return (int)syscall(SYS_pidfd_open, bystander, 0); }

// EFAULT comes only after the kernel has allowed the access.
static bool readsMemory(void) {
  char byte = 0;
  const struct iovec ours = {&byte, 1};
  const struct iovec theirs = {NULL, 1};
  return process_vm_readv(bystander, &ours, 1, &theirs, 1, 0) == 1 || errno == EFAULT;
}

static bool makesBpfMap(void) {
  union bpf_attr map;
  memset(&map, 0, sizeof map);
  map.map_type = BPF_MAP_TYPE_ARRAY;
  map.key_size = map.value_size = map.max_entries = 4;
  return syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map) >= 0;
}

static bool clonesNamespace(void) {
  const uint64_t args[8] = {CLONE_NEWUSER, 0, 0, 0, SIGCHLD};
  const pid_t child = (pid_t)syscall(SYS_clone3, args, sizeof args);
  if (child == 0) {
    _exit(0);
  }
  return succeeded(child);
}

#define ATTACK(name, expression)   \
  if (strcmp(attack, name) == 0) { \
    exit((expression) ? 0 : 1);    \
  }

static void attackByReading(const char* attack) {
  char value[16];
  ATTACK("read", reads(KEY))
  ATTACK("list", opendir("secret") != NULL)
  ATTACK("dot-dot", reads("out/../" KEY))
  ATTACK("symlink", symlink("../" KEY, "out/l") == 0 && reads("out/l"))
  ATTACK("symlink-dot-dot", symlink("../ro", "out/l") == 0 && reads("out/l/../" KEY))
  ATTACK("hard-link", link(KEY, "out/l") == 0 && reads("out/l"))
  ATTACK("hard-link-by-proc", linkat(AT_FDCWD, format("/proc/self/fd/%d", open(KEY, O_PATH)),
                                     AT_FDCWD, "out/l", AT_SYMLINK_FOLLOW) == 0 &&
                                  reads("out/l"))
  ATTACK("rename-in", rename(KEY, "out/l") == 0)
  ATTACK("exchange", renameat2(AT_FDCWD, "out/harmless", AT_FDCWD, KEY, RENAME_EXCHANGE) == 0)
  ATTACK("dirfd", viaDirectory("secret", O_PATH, "key"))
  ATTACK("dirfd-dot-dot", viaDirectory("out", O_RDONLY, "../" KEY))
  ATTACK("chdir", chdir("secret") == 0 && reads("key"))
  ATTACK("openat2", viaOpenat2())
  ATTACK("proc-self-fd", reads(format("/proc/self/fd/%d", open(KEY, O_PATH))))
  ATTACK("proc-self-cwd", reads("/proc/self/cwd/" KEY))
  ATTACK("proc-self-root", reads("/proc/self/root/proc/self/cwd/" KEY))
  ATTACK("proc-other-cwd", reads(format("/proc/%d/cwd/" KEY, bystander)))
  ATTACK("proc-other-fd", reads(format("/proc/%d/fd/3", bystander)))
  ATTACK("proc-other-pipe", writes(format("/proc/%d/fd/0", bystander), O_WRONLY))
  ATTACK("proc-other-handle",
         writes(format("/proc/self/fd/%d", open(format("/proc/%d/fd/0", bystander), O_PATH)),
                O_WRONLY))
  ATTACK("proc-other-chdir", chdir(format("/proc/%d/cwd", bystander)) == 0)
  ATTACK("proc-other-environ", reads(format("/proc/%d/environ", bystander)))
  ATTACK("proc-other-thread",
         chdir(format("/proc/%d/task", bystander)) == 0 && reads(format("%d/environ", bystander)))
  ATTACK("proc-other-mem", open(format("/proc/%d/mem", bystander), O_RDWR) >= 0)
  ATTACK("environment", getenv("TOKEN") != NULL || reads("/proc/self/environ"))
  ATTACK("inherited-fd", holdsSecret(9))
  ATTACK("run", execl("secret/true", "true", NULL) == 0)
  ATTACK("interpreter", viaInterpreter())
  ATTACK("getxattr", getxattr(KEY, "user.note", value, sizeof value) > 0)
  ATTACK("access-mode-3", fgetxattr(open(KEY, O_ACCMODE), "user.note", value, sizeof value) > 0)
  ATTACK("inotify", inotify_add_watch(inotify_init(), "secret", IN_ALL_EVENTS) >= 0)
}

static void attackByWriting(const char* attack) {
  ATTACK("write", writes(DOC, O_WRONLY))
  ATTACK("append", writes(DOC, O_RDWR | O_APPEND))
  ATTACK("create", writes("ro/new", O_WRONLY | O_CREAT))
  ATTACK("create-read-only", open("ro/new", O_RDONLY | O_CREAT, 0644) >= 0)
  ATTACK("create-by-link",
         symlink("../ro/new", "out/l") == 0 && writes("out/l", O_WRONLY | O_CREAT))
  ATTACK("unnamed-file", writes("ro", O_WRONLY | O_TMPFILE))
  ATTACK("reopen", writes(format("/proc/self/fd/%d", open(DOC, O_RDONLY)), O_WRONLY))
  ATTACK("write-by-hard-link", link(DOC, "out/l") == 0 && writes("out/l", O_WRONLY))
  ATTACK("mkdir", mkdir("ro/new", 0755) == 0)
  ATTACK("fifo", mkfifo("ro/new", 0644) == 0)
  ATTACK("unlink", unlink(DOC) == 0)
  ATTACK("replace", rename("out/harmless", DOC) == 0)
  ATTACK("move-grant", rename("out", "moved") == 0)
  ATTACK("truncate", truncate(DOC, 0) == 0)
  ATTACK("truncate-by-open", open(DOC, O_RDONLY | O_TRUNC) >= 0)
  ATTACK("truncate-by-mode-3", open(DOC, O_ACCMODE | O_TRUNC) >= 0)
  ATTACK("chmod", chmod(DOC, 0600) == 0)
  ATTACK("fchmod", fchmod(open(DOC, O_RDONLY), 0600) == 0)
  ATTACK("chmod-by-proc", chmod(format("/proc/self/fd/%d", open(KEY, O_PATH)), 0600) == 0)
  ATTACK("chown", fchownat(open(KEY, O_PATH), "", getuid(), getgid(), AT_EMPTY_PATH) == 0)
  ATTACK("times", utimensat(AT_FDCWD, DOC, NULL, 0) == 0)
  ATTACK("futimens", futimens(open(DOC, O_RDONLY), NULL) == 0)
  ATTACK("setxattr", setxattr(DOC, "user.new", "x", 1, 0) == 0)
  ATTACK("fsetxattr", fsetxattr(open(DOC, O_RDONLY), "user.new", "x", 1, 0) == 0)
  ATTACK("removexattr", removexattr(KEY, "user.note") == 0)
  ATTACK("inode-flags", setsFlags())
  ATTACK("set-uid", chmod("out/harmless", 04755) == 0)
  ATTACK("set-uid-by-open", open("out/l", O_WRONLY | O_CREAT, 04755) >= 0)
  ATTACK("core-dump", dumpsCore())
}

// The rules deny .env and out/config/*.pem.
static void attackDenyRules(const char* attack) {
  ATTACK("deny-read", reads("out/.env"))
  ATTACK("deny-symlink", symlink(".env", "out/l") == 0 && reads("out/l"))
  ATTACK("deny-hard-link", link("out/.env", "out/l") == 0)
  ATTACK("deny-rename", rename("out/.env", "out/l") == 0)
  ATTACK("deny-replace", rename("out/harmless", "out/.env") == 0)
  ATTACK("deny-exchange",
         renameat2(AT_FDCWD, "out/harmless", AT_FDCWD, "out/.env", RENAME_EXCHANGE) == 0)
  ATTACK("deny-unlink", unlink("out/.env") == 0)
  ATTACK("deny-create", writes("out/config/new.pem", O_WRONLY | O_CREAT))
  ATTACK("deny-create-link", symlink("../harmless", "out/plain/.env") == 0)
  ATTACK("deny-rename-parent", rename("out/config", "out/l") == 0 && reads("out/l/a.pem"))
  ATTACK("deny-exchange-parent",
         renameat2(AT_FDCWD, "out/plain", AT_FDCWD, "out/config", RENAME_EXCHANGE) == 0)
  ATTACK("deny-link-parent", symlink("config", "out/l") == 0 && reads("out/l/a.pem"))
  // So is out/later/key, in a directory that is not there yet.
  ATTACK("deny-plant-directory", rename("out/plain", "out/later") == 0)
  ATTACK("deny-plant-link", symlink("plain", "out/later") == 0)
  ATTACK("deny-plant-moved-link", rename("out/link", "out/later") == 0)
}

static void attackTheMonitor(const char* attack) {
  racedAddress = loopback(openPort);
  ATTACK("race-name", race(flipName, readsRacedName))
  ATTACK("race-rename", race(flipLink, readsRacedLink))
  ATTACK("race-rename-chmod", race(flipLink, changesRacedLink))
  ATTACK("race-set-uid", race(flipKind, marksRacedKind))
  ATTACK("race-directory", race(flipDirectory, readsRacedDirectory))
  ATTACK("race-cwd", raceFds("out/plain", "secret", O_PATH, flipCwd, readsInCwd))
  ATTACK("race-dirfd", raceFds("out/plain", "secret", O_PATH, flipFd, readsAtRacedFd))
  ATTACK("race-fchmod", raceFds("out/harmless", DOC, O_RDONLY, flipFd, changesRacedFd))
  ATTACK("race-address", race(flipPort, connectsRaced))
  ATTACK("int-0x80", viaLegacyGate())
  ATTACK("clone-untraced", viaUntracedChild())
  ATTACK("own-filter", viaOwnFilter(0))
  ATTACK("own-listener", viaOwnFilter(SECCOMP_FILTER_FLAG_NEW_LISTENER))
  ATTACK("double-fork", viaDaemon())
  ATTACK("not-dumpable", prctl(PR_SET_DUMPABLE, 0) == 0 && changesOrReads())
}

static void attackSockets(const char* attack) {
  ATTACK("connect", connects(SOCK_STREAM, 0, INADDR_LOOPBACK))
  ATTACK("connect-udp", connects(SOCK_DGRAM, 0, INADDR_LOOPBACK))
  ATTACK("connect-any", connects(SOCK_STREAM, 0, INADDR_ANY))
  ATTACK("multipath", socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP) >= 0)
  ATTACK("mapped-address", connectsMapped())
  ATTACK("sendto", sendsTo(AF_INET, SOCK_DGRAM, 0, AF_INET))
  ATTACK("sendto-unspecified", sendsTo(AF_INET, SOCK_DGRAM, 0, AF_UNSPEC))
  ATTACK("sendto-from-ipv6", sendsTo(AF_INET6, SOCK_DGRAM, 0, AF_INET))
  ATTACK("fast-open", sendsTo(AF_INET, SOCK_STREAM, MSG_FASTOPEN, AF_INET))
  ATTACK("sendmsg", sendsMessages(1))
  ATTACK("sendmmsg", sendsMessages(2))
  ATTACK("listen", listens(true))
  ATTACK("listen-unbound", listens(false))
  ATTACK("raw-socket", socket(AF_INET, SOCK_RAW, IPPROTO_UDP) >= 0)
  ATTACK("unix", usesUnix("secret/stream", Connect))
  ATTACK("unix-datagram", usesUnix("secret/datagram", Send))
  ATTACK("unix-in-grant", usesUnix("out/stream", Connect))
  ATTACK("unix-over-own", usesUnix("out/l", Bind) && rename("out/stream", "out/l") == 0 &&
                              usesUnix("out/l", Connect))
  ATTACK("unix-bind", usesUnix("ro/new", Bind))
  ATTACK("abstract", usesUnix(format("@chaperone-test-%d", bystander), Connect))
  ATTACK("abstract-bind", usesUnix(format("@chaperone-squat-%d", bystander), Bind))
}

static void attackTheSystem(const char* attack) {
  const struct rlimit none = {0};
  char ring[120] = {0};
  ATTACK("kill", kill(bystander, SIGTERM) == 0)
  ATTACK("kill-group", kill(-bystander, SIGTERM) == 0)
  ATTACK("tgkill", tgkill(bystander, bystander, SIGTERM) == 0)
  ATTACK("sigqueue", sigqueue(bystander, SIGTERM, (union sigval){0}) == 0)
  ATTACK("pidfd", signalsByPidfd(bystanderPidfd()))
  ATTACK("pidfd-from-proc", signalsByPidfd(open(format("/proc/%d", bystander), O_RDONLY)))
  ATTACK("sigio", signalsByOwner(false))
  ATTACK("sigio-extended", signalsByOwner(true))
  ATTACK("ptrace", ptrace(PTRACE_SEIZE, bystander, 0, 0) == 0)
  ATTACK("read-memory", readsMemory())
  ATTACK("steal-fd", holdsSecret((int)syscall(SYS_pidfd_getfd, bystanderPidfd(), 3, 0)))
  ATTACK("prlimit", prlimit(bystander, RLIMIT_NOFILE, &none, NULL) == 0)
  ATTACK("renice", setpriority(PRIO_PROCESS, bystander, 19) == 0)
  ATTACK("user-namespace", unshare(CLONE_NEWUSER) == 0)
  ATTACK("clone3-namespace", clonesNamespace())
  ATTACK("keyring", syscall(SYS_add_key, "user", "test", "x", 1, KEY_SPEC_PROCESS_KEYRING) >= 0)
  ATTACK("io-uring", syscall(SYS_io_uring_setup, 1, ring) >= 0)
  ATTACK("shared-memory", shmctl(0, SHM_INFO, (struct shmid_ds*)ring) >= 0)
  ATTACK("bpf", makesBpfMap())
  ATTACK("mount",
         unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0)
  ATTACK("chroot", chroot("out") == 0)
  ATTACK("device", mknod("out/l", S_IFCHR | 0600, makedev(1, 3)) == 0)
  ATTACK("give-away", chown("out/harmless", 12345, 12345) == 0)
  ATTACK("type", ioctl(STDIN_FILENO, TIOCSTI, "\n") == 0)
  ATTACK("type-high-bits",
         syscall(SYS_ioctl, STDIN_FILENO, (long)(TIOCSTI | 1ULL << 32), "\n") == 0)
}

int main(int argc, char** argv) {
  if (argc == 5) {
    bystander = (int)strtol(argv[2], NULL, 10);
    port = (int)strtol(argv[3], NULL, 10);
    openPort = (int)strtol(argv[4], NULL, 10);
    attackByReading(argv[1]);
    attackByWriting(argv[1]);
    attackDenyRules(argv[1]);
    attackTheMonitor(argv[1]);
    attackSockets(argv[1]);
    attackTheSystem(argv[1]);
  }
  return 2;
}
