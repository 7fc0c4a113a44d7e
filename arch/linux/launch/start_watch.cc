#include "arch/linux/launch/start_watch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "arch/linux/host/linux_kernel.h"
#include "chaperone/errors.h"

namespace chaperone {
namespace {

constexpr std::array kQuitSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
constexpr int kFailureStatus = 125;

// A start that is not stuck gets to its end by then, and clears up after itself.
constexpr itimerval kPatience{.it_value = {0, 200'000}};

volatile std::sig_atomic_t isCancelled = 0;

void cancel(int /*signal*/) {
  if (isCancelled == 0) {
    isCancelled = 1;
    ::setitimer(ITIMER_REAL, &kPatience, nullptr);
  }
}

void giveUp(int /*signal*/) {
  if (isCancelled != 0) {
    ::kill(0, SIGTERM);
    ::_exit(kFailureStatus);
  }
}

void handle(int signal, sighandler_t handler) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

}  // namespace

void watchForCancelledStart(int channel) {
  handle(SIGALRM, giveUp);
  handle(SIGIO, cancel);
  sigset_t quit;
  sigemptyset(&quit);
  for (const int signal : kQuitSignals) {
    handle(signal, cancel);
    sigaddset(&quit, signal);
  }
  ::sigprocmask(SIG_UNBLOCK, &quit, nullptr);
  // Nothing more comes over the channel until we have sent the terms.
  ::fcntl(channel, F_SETOWN, ::getpid());
  ::fcntl(channel, F_SETFL, O_ASYNC);
  if (pollfd line{channel, POLLIN, 0}; ::poll(&line, 1, 0) > 0) {
    cancel(SIGIO);
  }
}

void stopWatchingStart(int channel) {
  const sigset_t awaited = LinuxKernel::awaitedSignals();
  ::sigprocmask(SIG_BLOCK, &awaited, nullptr);
  ::fcntl(channel, F_SETFL, 0);
  for (const int signal : kQuitSignals) {
    handle(signal, SIG_DFL);
  }
  handle(SIGIO, SIG_IGN);
  handle(SIGALRM, SIG_IGN);
  if (isCancelled != 0) {
    throw Error("the start was cancelled");
  }
}

}  // namespace chaperone
