#include "monitor/installation.h"

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "specc/spec_cache.h"

namespace chaperone {
namespace {

namespace fs = std::filesystem;

fs::path ownProgram() {
  std::error_code error;
  return fs::read_symlink("/proc/self/exe", error);
}

}  // namespace

std::string installedFile(std::string_view name) {
  return ownProgram().parent_path().parent_path() / name;
}

std::vector<std::string> installedFiles() {
  std::vector<std::string> files{ownProgram()};
  for (const char* name :
       {"bin/specc", "bin/ghost-emu", "lib/chaperone", "include/chaperone", "share/chaperone"}) {
    files.push_back(installedFile(name));
  }
  std::ranges::move(specc::cachePlaces(), std::back_inserter(files));
  return files;
}

Catalog openCatalog() {
  std::error_code error;
  // A working directory that has been removed is no reason not to run.
  const fs::path start = fs::current_path(error);
  Catalog catalog(installedFile("lib/chaperone"), error ? "/proc/self/cwd" : start);
  catalog.setSpecCompiler([](const std::string& directory, const std::string& spec) {
    return specc::libraryForSpec(installedFile("bin/specc"), directory, spec);
  });
  return catalog;
}

}  // namespace chaperone
