#include "diff.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <vector>

#include "../contents.h"
#include "../failure.h"
#include "chaperone/text.h"

namespace journal {
namespace {

using chaperone::Descriptor;

std::string nameOf(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

// For the child to inherit.
Descriptor openSide(const std::string& path) {
  return Descriptor(path.empty() || ::access(path.c_str(), R_OK) != 0
                        ? ::open("/dev/null", O_RDONLY)
                        : ::dup(openContents(path, O_RDONLY).get()));
}

// Tabs and the return of a CRLF file do no harm, and patch(1) needs them.
void printLine(std::string_view line) {
  const bool hasReturn = line.ends_with('\r');
  line.remove_suffix(hasReturn ? 1 : 0);
  for (std::size_t tab = line.find('\t'); tab != std::string_view::npos; tab = line.find('\t')) {
    fmt::print("{}\t", chaperone::printable(line.substr(0, tab)));
    line.remove_prefix(tab + 1);
  }
  fmt::print("{}{}\n", chaperone::printable(line), hasReturn ? "\r" : "");
}

}  // namespace

void printDiff(const std::string& oldPath, const std::string& oldName, const std::string& newPath,
               const std::string& newName) {
  const Descriptor before = openSide(oldPath);
  const Descriptor after = openSide(newPath);
  const Descriptor output(must(::memfd_create("diff", MFD_CLOEXEC), "make room for a diff"));
  std::array<std::string, 6> words{"diff",
                                   "-u",
                                   "--label=" + (oldPath.empty() ? "/dev/null" : "a/" + oldName),
                                   "--label=" + (newPath.empty() ? "/dev/null" : "b/" + newName),
                                   nameOf(before),
                                   nameOf(after)};
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  int child = 0;
  // Not by PATH, which may lead into what the command could write.
  const int error =
      ::posix_spawn(&child, "/usr/bin/diff", &actions, nullptr, pointers.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Failure("run /usr/bin/diff", error);
  }
  ::waitpid(child, nullptr, 0);
  std::ifstream lines(nameOf(output));
  for (std::string line; std::getline(lines, line);) {
    printLine(line);
  }
}

}  // namespace journal
