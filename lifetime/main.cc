// `chaperone lifetime`: runs a command under our Valgrind tool, and adds up what that finds.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <tuple>

#include "chaperone/descriptor.h"
#include "chaperone/errors.h"
#include "lifetime/presentation.h"
#include "runtime/base/command_line.h"
#include "runtime/base/companion.h"
#include "runtime/base/write_fully.h"

#ifndef VALGRIND_BIN
#define VALGRIND_BIN ""
#endif

namespace lifetime {
namespace {

using namespace chaperone;
namespace fs = std::filesystem;

fs::path findTool() {
  fs::path tool = fs::read_symlink("/proc/self/exe").parent_path() / "lifetime";
  if (!fs::exists(tool)) {
    throw Error(
        "this Chaperone was built without lifetime; install valgrind and pkgconf, and build it "
        "again");
  }
  if (!fs::exists(VALGRIND_BIN "/valgrind")) {
    throw Error("lifetime needs Valgrind; on Debian, run: apt-get install valgrind");
  }
  return tool;
}

// Where the processes leave their sums. One that outlives the command still needs the tool.
class Workplace {
 public:
  Workplace() : tool_(findTool()) {
    if (::mkdtemp(path_.data()) == nullptr) {
      throw Error(fmt::format("cannot make a directory in /tmp: {}", std::strerror(errno)));
    }
    fs::create_directory(sums());
    // LD_PRELOAD can hold no such name.
    if (tool_.find_first_of(" :") != std::string::npos) {
      fs::create_symlink(tool_, path_ + "/tool");
      tool_ = path_ + "/tool";
    }
  }
  Workplace(const Workplace&) = delete;
  Workplace(Workplace&&) = delete;
  Workplace& operator=(const Workplace&) = delete;
  Workplace& operator=(Workplace&&) = delete;
  ~Workplace() {
    std::error_code error;
    fs::remove_all(sums(), error);
    fs::remove(path_, error);
  }

  [[nodiscard]] const std::string& tool() const { return tool_; }
  [[nodiscard]] std::string sums() const { return path_ + "/sums"; }

 private:
  std::string tool_;
  std::string path_ = "/tmp/chaperone-lifetime-XXXXXX";
};

// Debian's `valgrind` is a script that changes the environment.
[[noreturn]] void becomeValgrind(const Workplace& directory,
                                 const std::vector<std::string>& command) {
  constexpr int kFailureStatus = 125;
  std::vector<std::string> words{"valgrind",
                                 "--tool=lifetime",
                                 "--quiet",
                                 "--command-line-only=yes",
                                 "--trace-children=yes",
                                 "--vgdb=no",
                                 "--num-callers=20",
                                 "--sums=" + directory.sums(),
                                 "--keep-debuginfo=yes",
                                 "--"};
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  ::setenv("VALGRIND_LIB", directory.tool().c_str(), 1);
  ::unsetenv("DEBUGINFOD_URLS");
  ::execv(VALGRIND_BIN "/valgrind.bin", pointers.data());
  ::execv(VALGRIND_BIN "/valgrind", pointers.data());
  fmt::print(stderr, "chaperone: cannot run valgrind: {}\n", std::strerror(errno));
  ::_exit(kFailureStatus);
}

// A server is measured until it is told to end, so those signals are for the command.
int runUnderTool(const Workplace& directory, const std::vector<std::string>& command) {
  constexpr int kSignalStatus = 128;
  sigset_t awaited;
  sigset_t before;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    sigaddset(&awaited, signal);
  }
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  ::sigprocmask(SIG_BLOCK, &awaited, &before);
  const int child = ::fork();
  if (child == 0) {
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    becomeValgrind(directory, command);
  }
  if (child < 0) {
    throw Error(fmt::format("cannot start the command: {}", std::strerror(errno)));
  }
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    // The terminal has sent its own to both of us.
    if (siginfo_t info{}; ::sigwaitinfo(&awaited, &info) > 0 && info.si_code <= 0) {
      ::kill(child, info.si_signo);
    }
  }
  return WIFSIGNALED(status) ? kSignalStatus + WTERMSIG(status) : WEXITSTATUS(status);
}

int run(Words words) {
  constexpr std::array kOptions{KnownOption{"json", Takes::Nothing},
                                KnownOption{"output", Takes::Value, 'o'}};
  constexpr const char* kUsage =
      "lifetime takes a command, and perhaps --json and -o FILE before it";
  const CommandLine line =
      parseCommandLine(words, {.options = kOptions, .operandEndsOptions = true, .advice = kUsage});
  if (line.operands.empty()) {
    throw Error(kUsage);
  }
  const Workplace directory;
  bool wantsJson = false;
  Descriptor output;
  for (const GivenOption& option : line.options) {
    wantsJson |= option.name == "json";
    if (option.name == "output") {
      output = Descriptor(
          ::open(option.value.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE));
      if (!output) {
        throw Error(fmt::format("cannot write {}: {}", option.value, std::strerror(errno)));
      }
    }
  }

  const auto start = std::chrono::steady_clock::now();
  const int status = runUnderTool(directory, line.operands);
  Measurement measurement{
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
  for (const fs::path& file : fs::directory_iterator(directory.sums())) {
    measurement.read(file);
  }
  if (measurement.processes == 0) {
    writeFully(STDERR_FILENO,
               "chaperone: nothing was measured; the command did not start, or got SIGKILL\n");
    return status;
  }
  if (measurement.total.blocks == 0) {
    writeFully(STDERR_FILENO,
               "chaperone: the command never called malloc, or is linked statically\n");
  }
  if (const int error = writeFully(output ? output.get() : STDERR_FILENO,
                                   wantsJson ? asJson(measurement) : asText(measurement))
                            .error) {
    throw Error(fmt::format("cannot write the figures: {}", std::strerror(error)));
  }
  return status;
}

}  // namespace
}  // namespace lifetime

int main(int argc, char** argv) { return chaperone::runCompanion(argc, argv, lifetime::run); }
