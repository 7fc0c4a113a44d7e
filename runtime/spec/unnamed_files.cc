// The files that a call acts on without naming them.

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "chaperone/inspector.h"
#include "chaperone/interpreters.h"
#include "runtime/base/file_status.h"
#include "runtime/call/moved_files.h"
#include "runtime/spec/session.h"

namespace chaperone::spec {
namespace {

// The program has no more rights than the monitor.
bool mayBeWritten(const OpenFile& file) {
  return file.facts.owner == ::geteuid() || !file.path.starts_with('/') || file.facts.isUnlinked ||
         ::access(file.path.c_str(), W_OK) == 0;
}

std::vector<OpenFile> interpretersOf(const Session& session, const Path& program) {
  if (!session.locks) {
    return findInterpreters(program);
  }
  std::vector<OpenFile> found;
  const auto collect = [&](const OpenFile& file) {
    found.push_back(file);
    return true;
  };
  lockInterpreters(program, collect, mayBeWritten);
  return found;
}

// The names are those of proc_pid_maps(5).
std::optional<Content> fileOf(const Mapping& mapping) {
  constexpr std::string_view kMark = " (deleted)";
  std::string name = mapping.name;
  if (!name.starts_with('/') || name == "/dev/zero (deleted)" || name.starts_with("/SYSV") ||
      name == "/anon_hugepage (deleted)") {
    return std::nullopt;
  }
  for (const std::string& spelling : {name, replaceAll(name, "\\012", "\n")}) {
    if (struct stat status{};
        ::lstat(spelling.c_str(), &status) == 0 && status.st_ino == mapping.inode) {
      return fileContent(spelling, factsOf(status));
    }
  }
  const bool isUnlinked = name.ends_with(kMark);
  name.resize(name.size() - (isUnlinked ? kMark.size() : 0));
  name.erase(0, isUnlinked && name.starts_with("/memfd:") ? 1 : 0);
  return fileContent(name, FileFacts{.exists = true,
                                     .mode = S_IFREG,
                                     .device = mapping.device,
                                     .inode = mapping.inode,
                                     .isUnlinked = isUnlinked});
}

}  // namespace

std::vector<Arg> SpecSupervisor::programFiles(const Arg& program) {
  const Source& source = *program.source();
  if (source.form != Source::Form::Argument) {
    throw Error("interpreters() takes the program of the current exec");
  }
  return session_->recall("interpreters", [&] {
    std::vector<Content> files;
    for (const OpenFile& file : interpretersOf(*session_, call().arg<Path>(source.index))) {
      files.push_back(fileContent(file.path, file.facts));
    }
    return files;
  });
}

std::vector<Arg> SpecSupervisor::movedFiles(const Arg& from, const Arg& to) {
  const std::string oldName = from.text();
  const std::string newName = to.text();
  return session_->recall(fmt::format("moved {}", identityOf(*from.source())), [&] {
    std::vector<Content> files;
    if (const FileFacts facts = from.facts(); S_ISDIR(facts.mode) && oldName != newName) {
      visitMovedFiles(oldName, facts, [&](const std::string& rest, const FileFacts& inside) {
        files.push_back(fileContent(oldName + rest, inside));
        files.push_back(fileContent(newName + rest, FileFacts{}));
        return true;
      });
    }
    return files;
  });
}

std::vector<Arg> SpecSupervisor::mappedFiles(Int address, Int length, bool onlyShared) {
  return session_->recall(fmt::format("mapped {} {} {}", address, length, onlyShared), [&] {
    // The kernel may ignore a tag in an address's top byte.
    constexpr std::uint64_t kUntagged = (std::uint64_t{1} << 56) - 1;
    const std::uint64_t begin = static_cast<std::uint64_t>(address) & kUntagged;
    const std::uint64_t size = std::min(static_cast<std::uint64_t>(length), kUntagged);
    std::vector<Content> files;
    for (const Mapping& mapping : inspect()->mappings({begin, begin + size})) {
      if (std::optional<Content> file = fileOf(mapping); file && (mapping.shared || !onlyShared)) {
        files.push_back(std::move(*file));
      }
    }
    return files;
  });
}

}  // namespace chaperone::spec
