#include "arch/linux/launch/command.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace chaperone {
namespace {

int whyNotRunnable(const std::string& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0 ||
      ::faccessat(AT_FDCWD, file.c_str(), X_OK, AT_EACCESS) != 0) {
    return errno;
  }
  return S_ISREG(status.st_mode) ? 0 : EACCES;
}

std::string findProgram(const std::string& name) {
  if (name.empty() || name.find('/') != std::string::npos) {
    if (const int error = whyNotRunnable(name); error != 0) {
      throw CommandError(name, error);
    }
    return name;
  }
  const char* path = std::getenv("PATH");
  std::string_view rest = path != nullptr ? path : "/bin:/usr/bin";
  int error = ENOENT;
  for (bool more = true; more; rest.remove_prefix(rest.find(':') + 1)) {
    more = rest.find(':') != std::string_view::npos;
    const std::string_view directory = rest.substr(0, rest.find(':'));
    std::string file = directory.empty() ? name : fmt::format("{}/{}", directory, name);
    const int why = whyNotRunnable(file);
    if (why == 0) {
      return file;
    }
    // A directory that we may not search is no sign that the command is in it.
    if (why == EACCES && ::access(file.c_str(), F_OK) == 0) {
      error = EACCES;
    }
  }
  throw CommandError(name, error);
}

void execWords(const std::string& file, const std::vector<std::string>& words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (const std::string& word : words) {
    argv.push_back(const_cast<char*>(word.c_str()));
  }
  argv.push_back(nullptr);
  ::execv(file.c_str(), argv.data());
}

}  // namespace

CommandError::CommandError(const std::string& name, int error)
    : Error(fmt::format("cannot run '{}': {}", name, std::strerror(error))),
      exitStatus_(error == ENOENT ? 127 : 126) {}

Command::Command(std::vector<std::string> words)
    : words_(std::move(words)), file_(findProgram(words_.at(0))) {}

void Command::exec() const {
  execWords(file_, words_);
  if (errno == ENOEXEC) {
    std::vector<std::string> script = words_;
    script[0] = file_;
    script.insert(script.begin(), "/bin/sh");
    execWords(script[0], script);
  }
  throw CommandError(words_[0], errno);
}

}  // namespace chaperone
