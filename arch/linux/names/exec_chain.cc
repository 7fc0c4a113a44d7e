#include "arch/linux/names/exec_chain.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

#include "arch/linux/names/held_lookup.h"
#include "arch/linux/task/coverage.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

constexpr int kMaxScripts = 6;            // beyond which the kernel gives ELOOP
constexpr std::size_t kHeaderSize = 256;  // execve(2)

[[noreturn]] void refuse(std::string_view file, std::string_view cause) {
  throw ArgumentError(EACCES, ArgumentError::Blame::Monitor,
                      fmt::format("cannot tell which interpreter {} takes: {}", file, cause));
}

// Zeros stand for what the file lacks, as in the kernel's own buffer.
std::string readAt(const Descriptor& file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  std::ignore = ::pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
  return bytes;
}

std::string scriptInterpreter(std::string_view header) {
  constexpr std::string_view kEnds{" \t\n\0", 4};
  header.remove_prefix(std::min(header.find_first_not_of(" \t", 2), header.size()));
  return std::string(header.substr(0, header.find_first_of(kEnds)));
}

// The kernel tries each layout whatever the file's class and byte order claim to be, so a library
// that believes them would read another name.
template <class Header, class Segment>
void addElfInterpreter(const Descriptor& file, const std::string& start,
                       std::vector<std::string>& names) {
  Header header{};
  std::memcpy(&header, start.data(), sizeof header);
  if (header.e_phentsize != sizeof(Segment)) {
    return;
  }
  const std::string table = readAt(file, header.e_phoff, header.e_phnum * sizeof(Segment));
  for (std::size_t at = 0; at < table.size(); at += sizeof(Segment)) {
    Segment segment{};
    std::memcpy(&segment, &table[at], sizeof segment);
    if (segment.p_type == PT_INTERP) {
      const std::string name = readAt(file, segment.p_offset, PATH_MAX);
      names.push_back(name.substr(0, name.find('\0')));
      return;
    }
  }
}

// The kernel grants a read lease only if nobody has the file open or mapped for writing. It does
// not count a memory file's first descriptor, nor a mapping on a stacked file system.
bool hasNoWriter(const Descriptor& file, const OpenFile& about) {
  constexpr std::array<unsigned long, 5> kCounting{
      EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC};
  struct statfs system{};
  return about.facts.links > 0 && ::fstatfs(file.get(), &system) == 0 &&
         std::ranges::count(kCounting, static_cast<unsigned long>(system.f_type)) > 0 &&
         ::fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0 &&
         ::fcntl(file.get(), F_SETLEASE, F_UNLCK) == 0;
}

// The gate keeps new writers from opening the file. If it may have one already, all must pause.
void holdContents(Task& task, const Descriptor& file, const OpenFile& about) {
  GateClaim& claim = task.currentCall().claim;
  if (claim.access == GateAccess::Pause) {
    return;
  }
  if (!task.tree().gate.awaitThoseInside(task)) {
    refuse(about.path, "a stalled call may be about to write to it");
  }
  claim.require(GateAccess::Change);
  if (!hasNoWriter(file, about)) {
    haltThreads(task.tree().tasks.all(), Subscription::everything());
    claim.require(GateAccess::Pause);
  }
}

// The names in one file, if it is a script or an ELF program.
struct Interpreters {
  std::vector<std::string> names;
  bool isScript = false;
};

Interpreters readInterpreters(Task& task, const PathQuery& query, const OpenFile& about,
                              const FileTest& mayBeWritten) {
  if (!S_ISREG(about.facts.mode) || (about.facts.mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0) {
    // The kernel must not be left to say so: the mode could change before it looks.
    throw ArgumentError(S_ISLNK(about.facts.mode) ? ELOOP : EACCES, ArgumentError::Blame::Program,
                        "the file cannot be run");
  }
  const PathWalk walk = walkFor(task, query, WalkNeeds::Handle);
  if (!walk.handle || walk.status.st_dev != about.facts.device ||
      walk.status.st_ino != about.facts.inode) {
    refuse(about.path, "it has been replaced");
  }
  const Descriptor file(::open(fmt::format("/proc/self/fd/{}", walk.handle.get()).c_str(),
                               O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) {
    refuse(about.path, std::strerror(errno));
  }
  if (mayBeWritten(about)) {
    holdContents(task, file, about);
  }
  const std::string header = readAt(file, 0, kHeaderSize);
  if (header.starts_with("#!")) {
    return {{scriptInterpreter(header)}, true};
  }
  Interpreters found;
  if (header.starts_with(ELFMAG)) {
    addElfInterpreter<Elf64_Ehdr, Elf64_Phdr>(file, header, found.names);
    addElfInterpreter<Elf32_Ehdr, Elf32_Phdr>(file, header, found.names);
  }
  return found;
}

void followChain(Task& task, const PathQuery& program, const FileTest& accepts,
                 const FileTest& mayBeWritten, bool holds) {
  const auto hold = [&](const PathQuery& query) {
    const PathWalk walk = holds ? walkAndHold(task, query) : walkFor(task, query, WalkNeeds::Error);
    if (holds && walk.passesUnsteadyLink) {
      refuse("the program", "its name leads through a link of another process in /proc");
    }
    if (walk.resolution.error != 0 || !walk.resolution.facts.exists) {
      throw ArgumentError(walk.resolution.error != 0 ? walk.resolution.error : ENOENT,
                          ArgumentError::Blame::Program, "the interpreter cannot be found");
    }
    return OpenFile{walk.resolution.path, walk.resolution.facts};
  };
  Interpreters next = readInterpreters(task, program, hold(program), mayBeWritten);
  for (int depth = 0; next.isScript && !next.names.front().empty(); ++depth) {
    if (depth == kMaxScripts) {
      throw ArgumentError(ELOOP, ArgumentError::Blame::Program, "too many interpreters");
    }
    const PathQuery query{.path = next.names.front()};
    const OpenFile interpreter = hold(query);
    if (!accepts(interpreter)) {
      return;
    }
    next = readInterpreters(task, query, interpreter, mayBeWritten);
  }
  for (const std::string& loader : next.names) {
    if (!loader.empty() && !accepts(hold({.path = loader}))) {
      return;
    }
  }
}

}  // namespace

void holdInterpreters(Task& task, const PathQuery& program, const FileTest& accepts,
                      const FileTest& mayBeWritten) {
  followChain(task, program, accepts, mayBeWritten, true);
}

std::vector<OpenFile> findInterpreters(Task& task, const PathQuery& program) {
  std::vector<OpenFile> found;
  const auto collect = [&](const OpenFile& file) {
    found.push_back(file);
    return true;
  };
  followChain(task, program, collect, [](const OpenFile& /*file*/) { return false; }, false);
  return found;
}

}  // namespace chaperone
