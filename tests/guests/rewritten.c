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
  } else if (strncmp(name, "write", 5) == 0) {
    writeCase(name);
  } else if (strncmp(name, "read", 4) == 0) {
    readCase(name);
  } else if (strcmp(name, "fstat") == 0 || strcmp(name, "ftruncate") == 0) {
    sizeCase(name);
  } else if (strcmp(name, "mkdir") == 0) {
    struct stat64 status;
    require(call(SYS_mkdir, (long)in.text, 0755, 0) == 0, "mkdir");
    const char* made = access("short", F_OK) == 0 ? "short" : "a-good-deal-longer";
    require(stat64(made, &status) == 0, "stat");
    printf("%s %o", made, status.st_mode & 0777);
  } else if (strcmp(name, "symlink") == 0) {
    char target[64] = "";
    require(call(SYS_symlink, (long)in.text, (long)"link", 0) == 0, "symlink");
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
