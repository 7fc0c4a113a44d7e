// harried_probes HOW COUNT: probes the file "wanted" and the link "wanted-loop" COUNT times, and
// prints how many calls went wrong. HOW is "signals" or "stops", which another process keeps
// sending, or "kill" or "exec", which end COUNT children in the middle of their probes.

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Gives -EDOM if a register that the call does not use has changed.
static long probe(const char* name) {
#ifdef __x86_64__
  long result = SYS_faccessat;
  register long unused __asm__("r9") = 42;
  __asm__ volatile("syscall"
                   : "+a"(result), "+r"(unused)
                   : "D"(AT_FDCWD), "S"(name), "d"(F_OK)
                   : "rcx", "r11", "memory");
  return unused == 42 ? result : -EDOM;
#else
  return syscall(SYS_faccessat, AT_FDCWD, name, F_OK) == 0 ? 0 : -errno;
#endif
}

static int countWrong(void) {
  char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *page = 1;
  return (probe("wanted") != 0) + (probe("wanted-loop") != -ELOOP) + (munmap(page, 4096) != 0);
}

static void* keepProbing(void* unused) {
  while (countWrong() == 0) {
  }
  _exit(1);
  return unused;
}

static int endInProbes(int execs) {
  const useconds_t life = random() % 3000;
  const pid_t child = fork();
  if (child == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, keepProbing, NULL);
    if (execs) {
      usleep(life);
      execl("/bin/true", "true", NULL);
    }
    keepProbing(NULL);
  }
  if (!execs) {
    usleep(life);
    kill(child, SIGKILL);
  }
  int status = 0;
  return waitpid(child, &status, 0) != child || status != (execs ? 0 : SIGKILL);
}

static void doNothing(int signal) { (void)signal; }

static void startSender(int stops) {
  // Without SA_RESTART.
  const struct sigaction action = {.sa_handler = doNothing};
  sigaction(stops ? SIGCONT : SIGUSR1, &action, NULL);
  const pid_t target = getpid();
  int ready[2];
  if (pipe(ready) != 0) {
    _exit(2);
  }
  // If we ended before it had tied its life to ours, it would signal our zombie for ever.
  if (fork() != 0) {
    close(ready[1]);
    for (char none = 0; read(ready[0], &none, 1) != 0;) {
    }
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  close(ready[1]);
  for (const union sigval none = {0};; usleep(random() % 300)) {
    if (stops) {
      sigqueue(target, SIGSTOP, none);
      usleep(random() % 100);
    }
    if (sigqueue(target, stops ? SIGCONT : SIGUSR1, none) != 0) {
      _exit(0);
    }
  }
}

int main(int argc, char** argv) {
  if (argc != 3) {
    return 2;
  }
  const int execs = strcmp(argv[1], "exec") == 0;
  const int ends = execs || strcmp(argv[1], "kill") == 0;
  if (!ends) {
    startSender(strcmp(argv[1], "stops") == 0);
  }
  int wrong = 0;
  for (int round = atoi(argv[2]); round > 0; --round) {
    wrong += ends ? endInProbes(execs) : countWrong();
  }
  printf("%d\n", wrong);
  return 0;
}
