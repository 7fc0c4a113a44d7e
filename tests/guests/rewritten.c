// Makes the calls that the supervisor `rewrite` changes, and prints what came of them. It fails if
// a register or an input is not as it was before the call.
//
// Usage: rewritten CASE [fork]

#include <errno.h>
#include <fcntl.h>
#include <linux/net.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

// In one writable place, so that one comparison covers them and their neighbours.
static struct {
  char text[32];
  struct iovec pieces[2];
  struct sockaddr_un peer;
  struct msghdr message;
  struct rlimit limit;
  long words[6];
} in = {
    .text = "short",
    .pieces = {{in.text, 2}, {in.text + 2, 3}},
    .peer = {AF_UNIX, "short"},
    .message = {&in.peer, 8, in.pieces, 2},
    .limit = {40, 50},
};

static void require(int holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
  }
}

static long call(long number, long a, long b, long c) {
  char before[sizeof in];
  memcpy(before, &in, sizeof in);
  long first = a;
  long second = b;
  long third = c;
#ifdef __x86_64__
  __asm__ volatile("syscall"
                   : "+a"(number), "+D"(first), "+S"(second), "+d"(third)
                   :
                   : "rcx", "r11", "memory");
#elif defined(__aarch64__)
  // The result replaces the first argument. At a stop, the kernel lends x7 to the tracer.
  register long x0 __asm__("x0") = first;
  register long x1 __asm__("x1") = second;
  register long x2 __asm__("x2") = third;
  register long x7 __asm__("x7") = ~number;
  register long x8 __asm__("x8") = number;
  __asm__ volatile("svc 0" : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x7), "+r"(x8) : : "memory");
  const int othersAreKept = x7 == ~number && x8 == number;
  number = x0;
  second = x1;
  third = x2;
  require(othersAreKept, "x7 and x8 are untouched");
#else
  __asm__ volatile("int $0x80" : "+a"(number), "+b"(first), "+c"(second), "+d"(third) : : "memory");
#endif
  require(first == a && second == b && third == c, "the registers are untouched");
  require(memcmp(before, (const char*)&in, sizeof in) == 0, "the memory is untouched");
  return number;
}

// Takes its arguments from `in.words`: as socketcall(2) does, where there is one.
static long socketCall(long number, long subcall) {
#ifdef SYS_socketcall
  (void)number;
  return call(SYS_socketcall, subcall, (long)in.words, 0);
#else
  (void)subcall;
  if (number == SYS_sendto || number == SYS_sendmmsg) {
    const long* word = in.words;
    return syscall(number, word[0], word[1], word[2], word[3], word[4], word[5]);
  }
  return call(number, in.words[0], in.words[1], in.words[2]);
#endif
}

#define SOCKET_CALL(number, subcall, ...) \
  (memcpy(in.words, (long[6]){__VA_ARGS__}, sizeof in.words), socketCall(number, subcall))

static int boundTo(const char* name) {
  struct sockaddr_un address = {AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
  const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  require(bind(fd, (struct sockaddr*)&address, sizeof address) == 0, "bind");
  return fd;
}

static void showDatagrams(int fd, const char* label) {
  char data[64];
  for (long size = 0; (size = recv(fd, data, sizeof data, 0)) >= 0;) {
    printf(" %s:%.*s", label, (int)size, data);
  }
}

static void sendCase(const char* name) {
  const int asked = boundTo("short");
  const int other = boundTo("a-good-deal-longer");
  const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
  if (strcmp(name, "sendto") == 0) {
    printf("%ld", SOCKET_CALL(SYS_sendto, SYS_SENDTO, fd, (long)in.text, 5, 0, (long)&in.peer, 8));
  } else if (strcmp(name, "sendmsg") == 0) {
    printf("%ld", SOCKET_CALL(SYS_sendmsg, SYS_SENDMSG, fd, (long)&in.message));
  } else {
    struct mmsghdr two[2] = {{in.message}, {in.message}};
    const long sent = SOCKET_CALL(SYS_sendmmsg, SYS_SENDMMSG, fd, (long)two, 2);
    printf("%ld %u %u", sent, two[0].msg_len, two[1].msg_len);
  }
  showDatagrams(asked, "asked");
  showDatagrams(other, "other");
}

// Sends with sendmmsg(2), whose data the supervisor leaves alone.
static void receiveCase(const char* name) {
  const int fd = boundTo("receiver");
  const int sender = boundTo("short");
  const struct sockaddr_un to = {AF_UNIX, "receiver"};
  require(connect(sender, (const struct sockaddr*)&to, sizeof to) == 0, "connect");
  struct mmsghdr out = {{.msg_iov = in.pieces, .msg_iovlen = 2}};
  require(sendmmsg(sender, &out, 1, 0) == 1, "sendmmsg");

  char data[64] = "";
  struct iovec halves[2] = {{data, 3}, {data + 3, 60}};
  struct sockaddr_un peer = {0};
  struct mmsghdr got = {{&peer, sizeof peer, halves, 2}};
  if (strcmp(name, "recvmsg") == 0) {
    printf("%ld", (long)recvmsg(fd, &got.msg_hdr, 0));
  } else {
    const int count = recvmmsg(fd, &got, 1, 0, NULL);
    printf("%d %u", count, got.msg_len);
  }
  printf(" %s from %.*s", data, (int)(got.msg_hdr.msg_namelen - sizeof(sa_family_t)),
         peer.sun_path);
}

// The supervisor puts a message's ancillary data in place of the word "control". It leaves the data
// of sendmmsg(2) alone, so that word gets as far as recvmsg(2).
static void controlCase(int atSender) {
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0, "socketpair");
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
  } sent = {.bytes = ""}, received[2] = {{.bytes = ""}, {.bytes = ""}};
  sent.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(&sent.header), &ends[0], sizeof(int));
  char data[64] = "control";
  struct iovec piece = {data, strlen(data)};
  struct mmsghdr message = {{NULL, 0, &piece, 1, &sent, sizeof sent}};
  require(
      (atSender ? sendmsg(ends[0], &message.msg_hdr, 0) : sendmmsg(ends[0], &message, 1, 0)) > 0,
      "send");

  piece.iov_len = sizeof data;
  message.msg_hdr.msg_control = received;
  message.msg_hdr.msg_controllen = sizeof received;
  const long size = recvmsg(ends[1], &message.msg_hdr, 0);
  const char* control = atSender ? sent.bytes : received[0].bytes;
  printf("%s", size == sizeof sent && memcmp(data, control, sizeof sent) == 0 ? "shown" : data);
}

// The word lies 8 bytes before a page with each protection in turn.
static void memoryCase(void) {
  const long size = sysconf(_SC_PAGESIZE);
  const int protections[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
  for (int i = 0; i < 3; ++i) {
    char* pages = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* text = memcpy(pages + size - 8, "short", 6);
    require(mprotect(pages + size, size, protections[i]) == 0, "mprotect");
    const long result = call(SYS_ioctl, -1, 0, (long)text);
    require(mprotect(pages + size, size, PROT_READ) == 0, "mprotect");
    printf("%ld:%s;", result, text);
  }
}

static void writeCase(const char* name) {
  const int fd = open("file", O_RDWR | O_CREAT | O_TRUNC, 0600);
  const long count = strcmp(name, "write") == 0 ? call(SYS_write, fd, (long)in.text, 5)
                                                : call(SYS_writev, fd, (long)in.pieces, 2);
  char data[64] = "";
  require(pread(fd, data, sizeof data - 1, 0) >= 0, "pread");
  printf("%ld %s", count, data);
}

static int shortFile(void) {
  const int fd = open("file", O_RDWR | O_CREAT | O_TRUNC | O_LARGEFILE, 0600);
  require(pwrite(fd, "short", 5, 0) == 5, "pwrite");
  return fd;
}

static void readCase(const char* name) {
  char data[64] = "";
  struct iovec halves[2] = {{data, 3}, {data + 3, 60}};
  const long count = strcmp(name, "read") == 0 ? call(SYS_read, shortFile(), (long)data, 63)
                                               : call(SYS_readv, shortFile(), (long)halves, 2);
  printf("%ld %s", count, data);
}

static void sizeCase(const char* name) {
  const int fd = shortFile();
  struct stat64 status;
  if (strcmp(name, "ftruncate") == 0) {
    require(ftruncate64(fd, 1) == 0, "ftruncate");
  }
#ifdef SYS_fstat64
  require(call(SYS_fstat64, fd, (long)&status, 0) == 0, "fstat");
#else
  require(call(SYS_fstat, fd, (long)&status, 0) == 0, "fstat");
#endif
  printf("%lld %o", (long long)status.st_size, status.st_mode);
}

static void run(const char* name) {
  if (strncmp(name, "send", 4) == 0) {
    sendCase(name);
  } else if (strncmp(name, "recv", 4) == 0) {
    receiveCase(name);
  } else if (strncmp(name, "control", 7) == 0) {
    controlCase(strcmp(name, "control-sent") == 0);
  } else if (strcmp(name, "memory") == 0) {
    memoryCase();
  } else if (strncmp(name, "write", 5) == 0) {
    writeCase(name);
  } else if (strncmp(name, "read", 4) == 0) {
    readCase(name);
  } else if (strcmp(name, "fstat") == 0 || strcmp(name, "ftruncate") == 0) {
    sizeCase(name);
  } else if (strcmp(name, "mkdir") == 0) {
    struct stat64 status;
    require(call(SYS_mkdirat, AT_FDCWD, (long)in.text, 0755) == 0, "mkdir");
    const char* made = access("short", F_OK) == 0 ? "short" : "a-good-deal-longer";
    require(stat64(made, &status) == 0, "stat");
    printf("%s %o", made, status.st_mode & 0777);
  } else if (strcmp(name, "symlink") == 0) {
    char target[64] = "";
    require(call(SYS_symlinkat, (long)in.text, AT_FDCWD, (long)"link") == 0, "symlink");
    require(readlink("link", target, sizeof target - 1) > 0, "readlink");
    printf("%s", target);
  } else if (strcmp(name, "setrlimit") == 0) {
    struct rlimit limit;
    require(call(SYS_setrlimit, RLIMIT_NOFILE, (long)&in.limit, 0) == 0, "setrlimit");
    getrlimit(RLIMIT_NOFILE, &limit);
    printf("%lu %lu", limit.rlim_cur, limit.rlim_max);
  } else if (strcmp(name, "getsockname") == 0) {
    struct sockaddr_un own = {0};
    socklen_t size = sizeof own;
    const int fd = boundTo("short");
    require(SOCKET_CALL(SYS_getsockname, SYS_GETSOCKNAME, fd, (long)&own, (long)&size) == 0, name);
    printf("%s", own.sun_path);
  } else if (strcmp(name, "getppid") == 0) {
    printf("%s", call(SYS_getppid, 1, 2, 3) == -EDOM ? "changed" : "real");
  } else {
    char* argv[] = {"echo", "-n", in.text, NULL};
    require(call(SYS_execve, (long)"/no/such/file", (long)argv, 0) == -ENOENT, "a failed exec");
    require(argv[2] == in.text && argv[3] == NULL, "argv is untouched");
    execv("/bin/echo", argv);
  }
}

int main(int argc, char** argv) {
  if (argc > 2 && fork() != 0) {
    int status = 0;
    wait(&status);
    return status != 0;
  }
  run(argv[1]);
  return 0;
}
