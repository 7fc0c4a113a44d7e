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

std::string compileSpec(const std::string& directory, const std::string& spec) {
  // dlopen(3) knows a library by its name, so the descriptor's number must stay taken.
  static std::vector<Descriptor> libraries;
  libraries.push_back(specc::libraryForSpec(installedFile("bin/specc"), directory, spec));
  return "/proc/self/fd/" + std::to_string(libraries.back().get());
}

}  // namespace

std::string installedFile(std::string_view name) {
  return ownProgram().parent_path().parent_path() / name;
}

std::map<std::string, std::string> bundledProfiles() {
  std::map<std::string, std::string> files;
  std::error_code error;
  for (const auto& entry :
       fs::directory_iterator(installedFile("share/chaperone/profiles"), error)) {
    files[entry.path().stem()] = entry.path();
  }
  return files;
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
  catalog.setSpecCompiler(compileSpec);
  return catalog;
}

}  // namespace chaperone
