// stalled setxattr|pwrite: a second thread's call stalls on a page that the first thread serves
// with userfaultfd(2). Meanwhile the first calls getsid, and prints the errno. Ends with status 77
// if it may not serve the kernel's faults.

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

static char* page;

static void* stall(void* mode) {
  if (strcmp(mode, "setxattr") == 0) {
    setxattr("link", "user.mark", page, 1, 0);
  } else if (pwrite(open("file", O_WRONLY | O_CREAT, 0600), page, 1, 0) != 1) {
    perror("pwrite");
  }
  return NULL;
}

int main(int argc, char** argv) {
  const size_t size = (size_t)getpagesize();
  const int server = (int)syscall(SYS_userfaultfd, 0);
  page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct uffdio_api api = {.api = UFFD_API};
  struct uffdio_register range = {{(unsigned long)page, size}, UFFDIO_REGISTER_MODE_MISSING};
  if (argc != 2 || ioctl(server, UFFDIO_API, &api) != 0 ||
      ioctl(server, UFFDIO_REGISTER, &range) != 0) {
    return 77;
  }
  pthread_t thread;
  struct uffd_msg fault;
  if (pthread_create(&thread, NULL, stall, argv[1]) != 0 ||
      read(server, &fault, sizeof fault) < 0) {
    return 1;
  }
  printf("%d\n", getsid(0) < 0 ? errno : 0);
  struct uffdio_zeropage zeros = {range.range};
  ioctl(server, UFFDIO_ZEROPAGE, &zeros);
  return pthread_join(thread, NULL);
}
