// Counts SIGRTMIN until its input ends. Real-time signals queue, so a doubled one shows.

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t count;
static volatile sig_atomic_t sender;

static void record(int signal, siginfo_t* info, void* context) {
  (void)signal;
  (void)context;
  count = count + 1;
  sender = info->si_pid;
}

int main(void) {
  sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = record, .sa_flags = SA_SIGINFO}, NULL);
  printf("%d\n", getpid());
  fflush(stdout);

  char byte;
  while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR) {
  }
  printf("%d from %d\n", count, sender);
  return 0;
}
