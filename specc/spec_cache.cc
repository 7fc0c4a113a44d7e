#include "specc/spec_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <optional>

#include "chaperone/errors.h"
#include "chaperone/plugin.h"
#include "runtime/base/printable.h"
#include "runtime/base/text_file.h"
#include "specc/bounds.h"
#include "specc/child_process.h"
#include "specc/input_record.h"
#include "specc/whole_file.h"

namespace chaperone::specc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCacheName = "chaperone";
constexpr std::size_t kMaxEntrySize = std::size_t{512} << 20;
constexpr std::chrono::days kEntryLifetime{30};

std::string nameOf(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

bool isOurs(const struct stat& status, mode_t forbidden) {
  return status.st_uid == ::geteuid() && (status.st_mode & forbidden) == 0;
}

// Only below a directory of our own: under sudo, HOME may be another user's.
void makeDirectories(const fs::path& path) {
  struct stat parent{};
  if (::stat(path.parent_path().c_str(), &parent) != 0 && errno == ENOENT) {
    makeDirectories(path.parent_path());
    ::stat(path.parent_path().c_str(), &parent);
  }
  const bool isTop = path.parent_path() == "/";
  if (!isTop && (isOurs(parent, 0) || (parent.st_mode & S_IWOTH) != 0)) {
    ::mkdir(path.c_str(), S_IRWXU);
  }
}

// Whoever can write there could run code in the monitor, so the checks are made on the descriptor.
Descriptor openCache() {
  const std::vector<std::string> places = cachePlaces();
  const std::string path = places.empty() ? "" : places.front();
  const auto open = [&] {
    return Descriptor(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  };
  Descriptor cache = open();
  if (!cache && !path.empty()) {
    makeDirectories(path);
    cache = open();
  }
  if (struct stat status{};
      cache && (::fstat(cache.get(), &status) != 0 || !isOurs(status, S_IRWXG | S_IRWXO))) {
    std::ignore =
        std::fprintf(stderr, "chaperone: not using the cache %s: it must be yours, with mode 700\n",
                     printable(path).c_str());
    cache.reset();
  }
  return cache;
}

std::string entryName(const std::string& compiler, const std::string& path) {
  std::string key = fmt::format("{}\n{}\n{}\n", CHAPERONE_ABI, path, compiler);
  if (struct stat status{}; ::stat(compiler.c_str(), &status) == 0) {
    key += fmt::format("{} {}.{}\n", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
  return fmt::format("{:016x}.so",
                     std::hash<std::string>()(key + readWholeFile(path, kMaxFileSize)));
}

std::optional<std::string> readEntry(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != ::geteuid()) {
    return std::nullopt;
  }
  try {
    std::string entry = readWholeFile(path, kMaxEntrySize);
    return isUpToDate(entry) ? std::optional(std::move(entry)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // another run has just removed it
  }
}

void storeEntry(const std::string& directory, const std::string& path, std::string_view entry) {
  try {
    const auto oldest = fs::file_time_type::clock::now() - kEntryLifetime;
    std::error_code gone;
    for (const fs::directory_entry& other : fs::directory_iterator(directory, gone)) {
      if (other.last_write_time(gone) < oldest && !gone) {
        fs::remove(other, gone);
      }
    }
    fs::remove(path, gone);
    replaceFile(path, entry);
  } catch (const std::exception&) {
    return;  // a full or read-only cache only makes the next run slower
  }
}

}  // namespace

std::string cacheInHome(std::string_view home) { return fs::path(home) / ".cache" / kCacheName; }

std::vector<std::string> cachePlaces() {
  std::vector<std::string> places;
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && *base == '/') {
    places.push_back(fs::path(base) / kCacheName);
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') {
    places.push_back(cacheInHome(home));
  }
  return places;
}

Descriptor libraryForSpec(const std::string& compiler, const std::string& startDirectory,
                          const std::string& spec) {
  const std::string path = fs::path(startDirectory) / spec;
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error(fmt::format("{} is not a regular file, which a spec must be", spec));
  }
  const std::string name = entryName(compiler, path);
  const Descriptor cache = openCache();
  const std::string entryPath = fmt::format("{}/{}", nameOf(cache), name);

  Descriptor library(::memfd_create("supervisor", MFD_CLOEXEC));
  if (!library) {
    throw Error(fmt::format("cannot load {}: memfd_create: {}", spec, std::strerror(errno)));
  }
  if (const std::optional<std::string> entry = cache ? readEntry(entryPath) : std::nullopt) {
    writeWholeFile(nameOf(library), *entry);
    return library;
  }
  const bool isRelative = !spec.starts_with('/');
  if (!ChildProcess({compiler, "--cache-entry", "--", spec}, library.get(),
                    isRelative ? startDirectory : "")
           .wait()) {
    throw Error(fmt::format("cannot compile {}", spec));
  }
  if (cache) {
    storeEntry(nameOf(cache), entryPath, readWholeFile(nameOf(library), kMaxEntrySize));
  }
  return library;
}

}  // namespace chaperone::specc
