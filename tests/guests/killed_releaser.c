// After a line on its input, a thread tries to unmap a written page, and the program's own filter
// kills that thread alone. The first thread then prints what the page holds.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define PAGE 4096

static void* unmap(void* page) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_munmap, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_THREAD),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  munmap(page, PAGE);
  return NULL;
}

int main(void) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  puts("ready");
  fflush(stdout);
  getchar();
  char* page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, "intact", sizeof "intact");
  pthread_t thread;
  pthread_create(&thread, NULL, unmap, page);
  pthread_join(thread, NULL);
  puts(page);
  return 0;
}
