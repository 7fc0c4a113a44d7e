#include "monitor/installation.h"

#include <cstdlib>
#include <filesystem>

namespace chaperone {
namespace {

namespace fs = std::filesystem;

fs::path ownProgram() {
  std::error_code error;
  return fs::read_symlink("/proc/self/exe", error);
}

}  // namespace

std::vector<std::string> installedFiles() {
  const fs::path program = ownProgram();
  const fs::path prefix = program.parent_path().parent_path();
  std::vector<std::string> files{program, prefix / "bin/specc", prefix / "bin/ghost-emu",
                                 prefix / "lib/chaperone", prefix / "include/chaperone"};
  for (const auto& [variable, rest] :
       {std::pair{"XDG_CACHE_HOME", "chaperone"}, {"HOME", ".cache/chaperone"}}) {
    if (const char* base = std::getenv(variable); base != nullptr && *base == '/') {
      files.push_back(fs::path(base) / rest);
    }
  }
  return files;
}

Catalog openCatalog() {
  std::error_code error;
  const fs::path prefix = ownProgram().parent_path().parent_path();
  // A working directory that has been removed is no reason not to run.
  const fs::path start = fs::current_path(error);
  return {prefix / "lib/chaperone", error ? "/proc/self/cwd" : start};
}

}  // namespace chaperone
