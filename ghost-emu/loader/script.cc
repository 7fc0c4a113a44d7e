#include "ghost-emu/loader/script.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "ghost-emu/loader/elf_file.h"
#include "ghost-emu/loader/sparc_header.h"

namespace chaperone::ghost {
namespace {

constexpr std::size_t kMaxLine = 256;  // BINPRM_BUF_SIZE
constexpr int kMaxScripts = 5;
constexpr std::string_view kBlanks = " \t";

// The interpreter and its one optional argument; empty if the file is no script.
std::vector<std::string> interpreterLine(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  std::array<char, kMaxLine> start{};
  if (!file || ::pread(file.get(), start.data(), start.size() - 1, 0) <= 0) {
    return {};
  }
  std::string_view line = start.data();
  if (!line.starts_with("#!")) {
    return {};
  }
  line = line.substr(2, line.find('\n') - 2);
  line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
  if (line.empty()) {
    return {};
  }
  line.remove_prefix(line.find_first_not_of(kBlanks));
  const std::size_t end = line.find_first_of(kBlanks);
  if (end == std::string_view::npos) {
    return {std::string(line)};
  }
  return {std::string(line.substr(0, end)),
          std::string(line.substr(line.find_first_not_of(kBlanks, end)))};
}

}  // namespace

void followInterpreters(std::string& program, std::string name, std::vector<std::string>& arguments,
                        const Sysroot& sysroot) {
  std::vector<std::string> words{std::move(name)};
  std::string file = program;
  for (int depth = 0; depth < kMaxScripts; ++depth) {
    const std::vector<std::string> line = interpreterLine(file);
    if (line.empty()) {
      return;
    }
    if (::faccessat(AT_FDCWD, file.c_str(), X_OK, AT_EACCESS) != 0) {
      const int error = errno;
      throw LoadError(error, "cannot run '" + file + "': " + std::strerror(error));
    }
    words.insert(words.begin(), line.begin(), line.end());
    file = sysroot.translate(line.front());
    if (isSparcFile(file)) {
      words.insert(words.end(), arguments.begin() + (arguments.empty() ? 0 : 1), arguments.end());
      arguments = std::move(words);
      program = file;
      return;
    }
  }
}

}  // namespace chaperone::ghost
