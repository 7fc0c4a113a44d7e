// The subcommands that are programs of their own; see cmake/Companion.cmake.

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "chaperone/errors.h"
#include "monitor/installation.h"
#include "monitor/subcommands.h"

namespace chaperone {
namespace {

[[noreturn]] void become(std::string_view name, std::vector<std::string> line, Words words) {
  line.insert(line.begin(), installedFile(fmt::format("lib/chaperone/chaperone-{}", name)));
  line.insert(line.end(), words.begin(), words.end());
  std::vector<char*> pointers;
  pointers.reserve(line.size() + 1);
  for (std::string& word : line) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  ::execv(pointers.front(), pointers.data());
  throw Error(fmt::format("cannot run {}: {}", line.front(), std::strerror(errno)));
}

}  // namespace

int reportCommand(Words words) { become("report", {}, words); }
int modelCommand(Words words) { become("model", {}, words); }
int lifetimeCommand(Words words) { become("lifetime", {}, words); }
int changesCommand(Words words) { become("journal", {"changes"}, words); }
int undoCommand(Words words) { become("journal", {"undo"}, words); }

}  // namespace chaperone
