#include "witness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>
#include <set>
#include <tuple>

#include "failure.h"

namespace journal {
namespace {

using chaperone::Descriptor;

constexpr int kBeatMilliseconds = 200;
constexpr time_t kLeadSeconds = 1;

void setClock(int clock, time_t lead) {
  std::array<timespec, 2> times{};
  ::clock_gettime(CLOCK_REALTIME, times.data());
  times[0].tv_sec += lead;
  times[1] = times[0];
  ::futimens(clock, times.data());
}

bool isRunning(int pid) {
  const Descriptor file(::open(("/proc/" + std::to_string(pid) + "/stat").c_str(), O_RDONLY));
  std::string text(512, '\0');
  const bool isThere = ::read(file.get(), text.data(), text.size()) > 0;
  return isThere && text[std::min(text.rfind(')') + 2, text.size())] != 'Z';
}

void keepOnly(std::array<int, 3> descriptors) {
  std::ranges::sort(descriptors);
  unsigned next = 0;
  for (const int kept : descriptors) {
    for (; next < static_cast<unsigned>(kept); ++next) {
      ::close(static_cast<int>(next));
    }
    ++next;
  }
  ::closefrom(static_cast<int>(next));
}

[[noreturn]] void watch(int news, int clock, int lock) {
  ::setsid();
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_NAME, "journal-witness");
  std::ignore = ::chdir("/");
  keepOnly({news, clock, lock});
  std::set<int> processes;
  for (pollfd source{news, POLLIN, 0};; setClock(clock, kLeadSeconds)) {
    int pid = 0;
    if (::poll(&source, 1, kBeatMilliseconds) <= 0) {
      continue;
    }
    if (::read(news, &pid, sizeof pid) != sizeof pid) {
      break;
    }
    pid > 0 ? void(processes.insert(pid)) : void(processes.erase(-pid));
  }
  constexpr useconds_t kPause = 200;
  constexpr int kMostPauses = 4000;
  for (int pause = 0; pause < kMostPauses && std::ranges::any_of(processes, isRunning); ++pause) {
    ::usleep(kPause);
  }
  setClock(clock, 0);
  ::_exit(0);
}

}  // namespace

Witness::Witness(const Descriptor& clock, const Descriptor& lock) {
  std::array<int, 2> ends{};
  must(::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "make a pipe for the journal");
  const Descriptor theirs(ends[0]);
  pipe_ = Descriptor(ends[1]);
  setClock(clock.get(), kLeadSeconds);
  pid_ = must(::fork(), "start a process for the journal");
  if (pid_ == 0) {
    watch(theirs.get(), clock.get(), lock.get());
  }
}

// The monitor reaps any child, so the id is still this one's only if it has not ended.
Witness::~Witness() {
  if (::waitpid(pid_, nullptr, WNOHANG) == 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
}

void Witness::tell(int news) const { std::ignore = ::write(pipe_.get(), &news, sizeof news); }

}  // namespace journal
