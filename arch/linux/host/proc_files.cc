#include "arch/linux/host/proc_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <climits>

#include "chaperone/descriptor.h"

namespace chaperone {
namespace {

constexpr std::string_view kBlanks = " \t\n";

// /proc/TID/stat would sum up the whole process.
std::string taskFile(int tid, std::string_view name) {
  return fmt::format("/proc/{0}/task/{0}/{1}", tid, name);
}

std::string_view skip(std::string_view text, std::size_t count) {
  return text.substr(std::min(count, text.size()));
}

}  // namespace

std::string readSmallFile(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string text;
  std::array<char, 4096> chunk;
  while (file) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count <= 0) {
      break;
    }
    text.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return text;
}

std::string readProcFile(int tid, std::string_view name) {
  return readSmallFile(taskFile(tid, name));
}

std::string readProcLink(int tid, std::string_view name) {
  std::array<char, PATH_MAX> target;
  const ssize_t size =
      ::readlink(fmt::format("/proc/{}/{}", tid, name).c_str(), target.data(), target.size());
  return size < 0 ? "" : std::string(target.data(), static_cast<std::size_t>(size));
}

std::vector<int> listNumbers(const std::string& directory) {
  std::vector<int> numbers;
  if (DIR* stream = ::opendir(directory.c_str())) {
    while (const dirent* entry = ::readdir(stream)) {
      if (const std::optional<std::uint64_t> number = numberAt(entry->d_name)) {
        numbers.push_back(static_cast<int>(*number));
      }
    }
    ::closedir(stream);
  }
  return numbers;
}

std::string_view fieldOf(std::string_view text, std::string_view key) {
  for (; !text.empty(); text = skip(skip(text, text.find('\n')), 1)) {
    if (text.starts_with(key) && text.find_first_of(": ", key.size()) == key.size()) {
      const std::string_view rest = text.substr(0, text.find('\n')).substr(key.size());
      return skip(rest, rest.find_first_not_of(": \t"));
    }
  }
  return {};
}

std::optional<std::uint64_t> numberAt(std::string_view text, std::size_t index, int base) {
  for (; index > 0; --index) {
    text = skip(text, text.find_first_of(kBlanks));
    text = skip(text, text.find_first_not_of(kBlanks));
  }
  std::uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number, base).ec != std::errc{}) {
    return std::nullopt;
  }
  return number;
}

std::optional<std::uint64_t> statusNumber(int tid, std::string_view key) {
  return numberAt(fieldOf(readProcFile(tid, "status"), key));
}

std::string statFields(int tid) {
  // The name before them may hold anything, parentheses too.
  const std::string stat = readProcFile(tid, "stat");
  return std::string(skip(skip(stat, stat.rfind(')')), 2));
}

// The kernel looks for the task and its memory before it asks whether we may read that.
bool hasLostItsMemory(int tid) {
  char byte = 0;
  const iovec ours{&byte, 1};
  const iovec theirs{nullptr, 1};
  return ::process_vm_readv(tid, &ours, 1, &theirs, 1, 0) < 0 && errno == ESRCH;
}

bool isDying(int tid) {
  constexpr std::size_t kFlagsField = 6;
  constexpr std::uint64_t kExiting = 4;  // PF_EXITING
  const std::optional<std::uint64_t> flags = numberAt(statFields(tid), kFlagsField);
  return flags ? (*flags & kExiting) != 0 : hasLostItsMemory(tid);
}

bool sharesOurPidNamespace(int tid) {
  return !numberAt(fieldOf(readProcFile(tid, "status"), "NSpid"), 1);
}

}  // namespace chaperone
