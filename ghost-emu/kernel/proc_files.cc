#include "ghost-emu/kernel/proc_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "ghost-emu/loader/sparc_header.h"

namespace chaperone::ghost {
namespace {

namespace fs = std::filesystem;

// PROC/PID, if the name is `entry` in that directory or in PROC/PID/task/TID.
std::optional<fs::path> processDirectory(int directory, const std::string& path,
                                         std::string_view entry) {
  if (!path.ends_with(entry) || fs::path(path).filename() != entry) {
    return std::nullopt;
  }
  const fs::path start =
      directory == AT_FDCWD ? "." : "/proc/thread-self/fd/" + std::to_string(directory);
  std::error_code error;
  const fs::path found = fs::canonical((start / path).parent_path(), error);
  struct statfs system{};
  if (error || ::statfs(found.c_str(), &system) != 0 || system.f_type != PROC_SUPER_MAGIC ||
      !fs::exists(found / "statm", error)) {
    return std::nullopt;
  }
  return found.parent_path().filename() == "task" ? found.parent_path().parent_path() : found;
}

// Any thread's id serves as a PID.
bool isOwn(const fs::path& process) {
  std::error_code error;
  return fs::exists(process.parent_path() / "self/task" / process.filename(), error);
}

// The loader puts the program below its libraries.
std::optional<std::string> firstSparcFile(const fs::path& maps) {
  std::ifstream lines(maps);
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t name = line.find('/');
        name != std::string::npos && isSparcFile(line.substr(name))) {
      return line.substr(name);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> guestExecutable(const GuestProcess& process, int directory,
                                           const std::string& path) {
  if (path == "/proc/self/exe") {
    return process.executable;
  }
  const std::optional<fs::path> owner = processDirectory(directory, path, "exe");
  if (owner && isOwn(*owner)) {
    return process.executable;
  }
  std::error_code error;
  return owner && fs::read_symlink(*owner / "exe", error) == process.emulator
             ? firstSparcFile(*owner / "maps")
             : std::nullopt;
}

bool isOwnMemoryMap(int directory, const std::string& path) {
  if (path == "/proc/self/maps") {
    return true;
  }
  const std::optional<fs::path> owner = processDirectory(directory, path, "maps");
  return owner && isOwn(*owner);
}

std::string memoryMapText(const AddressSpace& memory) {
  std::string text;
  for (const Region& region : memory.regions()) {
    const auto letter = [&](int bit, char set) {
      return (region.protection & bit) != 0 ? set : '-';
    };
    text += fmt::format("{:08x}-{:08x} {}{}{}{} {:08x} 00:00 0 {}\n", region.start, region.end,
                        letter(PROT_READ, 'r'), letter(PROT_WRITE, 'w'), letter(PROT_EXEC, 'x'),
                        region.isShared ? 's' : 'p', region.file.empty() ? 0 : region.offset,
                        region.file);
  }
  return text;
}

}  // namespace chaperone::ghost
