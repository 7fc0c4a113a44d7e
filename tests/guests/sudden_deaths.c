// sudden_deaths SEED ROUNDS: kills children at random moments while their threads fork, clone,
// exec, open and rename. Prints the number of children that died of it.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_LIFE_MICROSECONDS 6000

static void* keepOpening(void* unused) {
  for (;;) {
    close(open("one", O_WRONLY | O_CREAT, 0600));
    rename("one", "other");
  }
  return unused;
}

static void* keepForking(void* unused) {
  for (;;) {
    if (fork() == 0) {
      execl("/bin/true", "true", NULL);
      _exit(1);
    }
    wait(NULL);
  }
  return unused;
}

static void* doNothing(void* unused) { return unused; }

static void* keepCloning(void* unused) {
  for (pthread_t thread; pthread_create(&thread, NULL, doNothing, NULL) == 0;) {
    pthread_detach(thread);
  }
  return unused;
}

static void* execSelf(void* unused) {
  execl("/proc/self/exe", "sudden_deaths", NULL);
  return unused;
}

static void beBusy(int execs) {
  pthread_t thread;
  pthread_create(&thread, NULL, keepForking, NULL);
  pthread_create(&thread, NULL, keepCloning, NULL);
  pthread_create(&thread, NULL, execs ? execSelf : keepOpening, NULL);
  keepOpening(NULL);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    beBusy(1);
  }
  srandom(atoi(argv[1]));
  int killed = 0;
  for (int round = atoi(argv[2]); round > 0; --round) {
    const pid_t child = fork();
    if (child < 0) {
      return 2;
    }
    if (child == 0) {
      beBusy(round % 2);
    }
    usleep(random() % LONGEST_LIFE_MICROSECONDS);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    killed += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  }
  printf("%d\n", killed);
  return 0;
}
