// temporary_file HOW: picks a name in the directory "shared" that is free, prints it, waits for a
// line of input, and writes to it. Exits with the errno if that fails.
//
// temporary_file rounds COUNT: does so again and again with one name, without waiting, and prints
// in how many rounds it wrote, was refused, and changed the file "bystander".

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void announce(const char* name) {
  puts(name);
  (void)fflush(stdout);
  (void)getchar();
}

static int writeTo(int fd) { return fd >= 0 && write(fd, "damage", 6) == 6 ? 0 : errno; }

static int writeWithStdio(const char* name) {
  announce(name);
  FILE* file = fopen(name, "w");
  return file != NULL ? writeTo(fileno(file)) : errno;
}

static int rounds(int count) {
  int wrote = 0;
  int refused = 0;
  int damaged = 0;
  const int bystander = open("bystander", O_RDWR);
  for (struct stat status; wrote + refused < count && damaged == 0;) {
    if (lstat("shared/t", &status) == 0) {
      unlink("shared/t");
      continue;
    }
    const int fd = open("shared/t", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ++*(fd >= 0 ? &wrote : &refused);
    close(fd);
    damaged += lseek(bystander, 0, SEEK_END) == 0;
  }
  printf("%d %d %d\n", wrote, refused, damaged);
  return 0;
}

static int throughDescriptor(const char* how) {
  const int directory = open("shared", O_RDONLY | O_DIRECTORY);
  struct statx status;
  if (statx(directory, "t", 0, STATX_TYPE, &status) == 0) {
    return EBUSY;
  }
  announce("shared/t");
#ifdef SYS_open
  if (strcmp(how, "creat") == 0) {
    return writeTo((int)syscall(SYS_creat, "shared/t", 0600));
  }
  if (strcmp(how, "open") == 0) {
    return writeTo((int)syscall(SYS_open, "shared/./t", O_WRONLY | O_CREAT, 0600));
  }
#endif
  if (strcmp(how, "openat2") == 0) {
    const struct open_how request = {O_WRONLY | O_CREAT, 0600, RESOLVE_NO_MAGICLINKS};
    return writeTo((int)syscall(SYS_openat2, directory, "t", &request, sizeof request));
  }
  return writeTo(openat(directory, "t", O_WRONLY | O_CREAT, 0600));
}

int main(int argc, char** argv) {
  if (argc == 3) {
    return rounds(atoi(argv[2]));
  }
  if (strcmp(argv[1], "mktemp") == 0) {
    char name[] = "shared/tXXXXXX";
    return writeWithStdio(mktemp(name));  // NOLINT(clang-analyzer-*): the flaw under test
  }
  return strcmp(argv[1], "tmpnam") == 0 ? writeWithStdio(tmpnam(NULL)) : throughDescriptor(argv[1]);
}
