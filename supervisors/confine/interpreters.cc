// The files that the kernel opens for an exec. The first line of a script becomes the new program's
// arguments, which any process can read, so a verdict after the exec would come too late.

#include "chaperone/interpreters.h"

#include <unistd.h>

#include "judge.h"
#include "paths.h"
#include "proc_facts.h"
#include "program_grants.h"

namespace confine {
namespace {

using namespace chaperone;

// A name such as memfd:code stands for something that the tree holds already.
std::optional<Denial> objectionToRunning(const FilePolicy& files, const std::string& path) {
  if (const Rule* rule = files.denied().find(path)) {
    return Denial{.message = "may not run " + path + ", because of " + rule->asOption()};
  }
  if (path.starts_with('/') && (files.rightsOn(path) & kMayRead) == 0) {
    return Denial{.message = "may not run " + path, .remedy = Rule{Word::Read, path}};
  }
  return std::nullopt;
}

[[noreturn]] void refuseCommand(const FilePolicy& files, const Denial& denial) {
  std::string options;
  for (const std::string& part :
       denial.remedy ? installationOf(denial.remedy->value) : std::vector<std::string>{}) {
    if ((files.rightsOn(part) & kMayRead) == 0) {
      options += " " + Rule{Word::Read, part}.asOption();
    }
  }
  throw Error("the command " + denial.message +
              (options.empty() ? ""
                               : ", which its #! line names; if you trust the script with that, "
                                 "add:" +
                                     options));
}

// A link cannot hold a name beyond PATH_MAX, but proc_pid_maps(5) can. "" if in doubt.
std::string longNameOf(int pid, const std::string& range) {
  constexpr std::size_t kMaxSize = std::size_t{16} << 20;
  for (const std::string& line : splitAt(readStart(procOf(pid) + "/maps", kMaxSize), '\n')) {
    const std::size_t name = line.find('/');
    if (name != std::string::npos &&
        std::stoull(line, nullptr, 16) == std::stoull(range, nullptr, 16)) {
      return line.find("\\012") == std::string::npos ? line.substr(name) : "";
    }
  }
  return "";
}

}  // namespace

void checkCommandsInterpreters(const Sandbox& sandbox, const Setup& setup, bool isFenced) {
  const std::string& start = setup.startDirectory();
  auto file = realPath(joinPath(start, setup.launch().program));
  for (int depth = 0; file && depth <= kMaxInterpreters; ++depth) {
    if (const auto denial = objectionToRunning(sandbox.files, *file)) {
      refuseCommand(sandbox.files, *denial);
    }
    if (!isFenced && ::access(file->c_str(), R_OK) != 0 && ::access(file->c_str(), X_OK) == 0) {
      throw Error("cannot tell which interpreter " + *file + " takes; make it readable");
    }
    const std::vector<std::string> next = interpretersOf(*file, start);
    file = next.empty() ? std::nullopt : realPath(next.front());
    // A virtual environment's Python is a link, and does not start without what lies beside that.
    const std::string link = file ? joinPath(tracePath(parentOf(next[0])), nameOf(next[0])) : "";
    if (const std::string marker = joinPath(parentOf(parentOf(link)), "pyvenv.cfg");
        file && statusOf(marker) && (sandbox.files.rightsOn(marker) & kMayRead) == 0) {
      refuseCommand(sandbox.files,
                    {.message = "may not run " + link, .remedy = Rule{Word::Read, link}});
    }
  }
}

void judgeInterpreters(CallContext& context) {
  const FilePolicy& files = context.sandbox.files;
  const auto mayBeWritten = [&](const OpenFile& file) {
    // Another of its names may lie where the command can write.
    const bool mayHaveWritableName = file.facts.links > 1 && file.facts.owner == ::geteuid();
    return !file.path.starts_with('/') || (files.rightsOn(file.path) & kMayWrite) != 0 ||
           mayHaveWritableName;
  };
  const auto mayRead = [&](const OpenFile& file) {
    auto denial = objectionToRunning(files, file.path);
    if (!denial || context.isApproved(*denial)) {
      return true;
    }
    context.verdict.denials.push_back(std::move(*denial));
    return false;
  };
  lockInterpreters(context.call.arg<Path>(findPath(context.call.info()).value()), mayRead,
                   mayBeWritten);
}

std::vector<Denial> judgeMappedFiles(const Sandbox& sandbox, int pid) {
  constexpr std::size_t kMaxSize = std::size_t{16} << 20;
  const std::string directory = "/proc/" + std::to_string(pid) + "/map_files";
  const std::vector<std::string> mappings = entriesOf(directory);
  const Denial unknownFiles{.message = "cannot tell which files the new program runs from",
                            .phrasing = Phrasing::Statement};
  std::vector<Denial> denials;
  if (mappings.empty() && readStart("/proc/" + std::to_string(pid) + "/maps", kMaxSize).empty()) {
    denials.push_back(unknownFiles);
  }
  for (const std::string& mapping : mappings) {
    // A removed file has a mark after its name, which leaves it in its directory.
    const std::optional<std::string> text = linkText(joinPath(directory, mapping));
    const std::string path = text ? *text : longNameOf(pid, mapping);
    if (path.starts_with("/memfd:") && path.ends_with(" (deleted)")) {
      continue;
    }
    if (path.empty()) {
      denials.push_back(unknownFiles);
    } else if (auto denial = objectionToRunning(sandbox.files, path);
               denial && !sandbox.approvals.coversProgram(*denial)) {
      denials.push_back(std::move(*denial));
    }
  }
  if (!denials.empty()) {
    // A process that was killed meanwhile has no memory left to run. Its status is open to all.
    const std::string status = readStart("/proc/" + std::to_string(pid) + "/status", kMaxSize);
    if (!status.empty() && status.find("\nVmSize:") == std::string::npos) {
      denials.clear();
    }
  }
  return denials;
}

}  // namespace confine
