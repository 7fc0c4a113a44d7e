#include "arch/linux/path/path_procfs.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <sstream>
#include <system_error>
#include <vector>

#include "arch/linux/path/path_naming.h"
#include "chaperone/descriptor.h"
#include "chaperone/errors.h"

namespace chaperone {
namespace {

using Blame = ArgumentError::Blame;

std::string taskDirectory(int tid) { return "/proc/" + std::to_string(tid); }

// "" if it cannot be read.
std::string contentsOf(int directory, const std::string& name) {
  const Descriptor file(::openat(directory, name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t length = 0; (length = ::read(file.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), static_cast<std::size_t>(length));
  }
  return text;
}

// One line of proc_pid_status(5). A task cannot forge one: newlines in its name are escaped.
std::istringstream statusLine(const std::string& status, const std::string& key) {
  const std::size_t found = status.find("\n" + key + ":");
  if (found == std::string::npos) {
    return {};
  }
  const std::size_t start = found + key.size() + 2;
  return std::istringstream(status.substr(start, status.find('\n', start) - start));
}

// A task's ids from the procfs's namespace inwards. A kernel without PID namespaces has no NSpid.
std::vector<int> idsIn(const std::string& status, bool thread) {
  std::vector<int> ids;
  for (const char* key : {thread ? "NSpid" : "NStgid", thread ? "Pid" : "Tgid"}) {
    std::istringstream line = statusLine(status, key);
    for (int id = 0; line >> id;) {
      ids.push_back(id);
    }
    if (!ids.empty()) {
      break;
    }
  }
  return ids;
}

std::uint64_t permittedCapabilities(const std::string& task) {
  std::uint64_t bits = 0;
  std::istringstream line = statusLine(contentsOf(AT_FDCWD, task + "/status"), "CapPrm");
  return line >> std::hex >> bits ? bits : ~std::uint64_t{0};
}

// Names a task whichever procfs shows it: by its own PID namespace and its ids there.
struct TaskIdentity {
  std::string pidNamespace;
  int pid = 0;
  int tid = 0;

  bool operator==(const TaskIdentity&) const = default;
};

std::optional<TaskIdentity> identifyTask(int directory, const std::string& task) {
  const auto pidNamespace = readLinkText(directory, (task + "/ns/pid").c_str());
  if (!pidNamespace) {
    return std::nullopt;
  }
  const std::string status = contentsOf(directory, task + "/status");
  const std::vector<int> pids = idsIn(status, false);
  const std::vector<int> tids = idsIn(status, true);
  if (pids.empty() || tids.empty()) {
    return std::nullopt;
  }
  return TaskIdentity{*pidNamespace, pids.back(), tids.back()};
}

bool isOurProcfs(int fd) {
  struct stat ours{};
  struct stat theirs{};
  return ::stat("/proc", &ours) == 0 && ::fstat(fd, &theirs) == 0 && ours.st_dev == theirs.st_dev;
}

std::vector<int> numberedEntries(const std::string& directory) {
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
       entry.increment(error)) {
    if (int number = 0; std::istringstream(entry->path().filename().string()) >> number) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

std::optional<int> findInOurNamespace(const TaskIdentity& wanted, Viewpoint viewpoint) {
  for (const int tid : {viewpoint.tid, viewpoint.pid}) {
    if (identifyTask(AT_FDCWD, taskDirectory(tid)) == wanted) {
      return tid;
    }
  }
  for (const int pid : numberedEntries("/proc")) {
    for (const int tid : numberedEntries(taskDirectory(pid) + "/task")) {
      if (identifyTask(AT_FDCWD, taskDirectory(tid)) == wanted) {
        return tid;
      }
    }
  }
  return std::nullopt;
}

// The links cwd, root and exe lie in the task's directory; those of fd, ns and map_files one below.
// A mount could put another task's files in either place, so all must be on one mount.
const char* taskOfLinksIn(int directory) {
  if (const std::optional<MountedFile> here = identifyFile(directory)) {
    for (const char* task : {".", ".."}) {
      const auto status = identifyFile(directory, (std::string(task) + "/status").c_str());
      if (status && status->mount == here->mount) {
        return task;
      }
    }
  }
  throw ArgumentError(EACCES, Blame::Monitor, "cannot tell whose link in /proc this is");
}

void refuseIfMonitor(int pid) {
  if (pid == ::getpid()) {
    throw ArgumentError(EACCES, Blame::Program, "the monitor's links in /proc are closed");
  }
}

std::string firstMount(const std::string& task) {
  const std::string mounts = contentsOf(AT_FDCWD, task + "/mountinfo");
  return mounts.substr(0, mounts.find('\n'));
}

}  // namespace

bool isOnProcfs(int fd) {
  struct statfs filesystem{};
  return ::fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

std::string selfLinkText(int procRoot, Viewpoint viewpoint, bool thread) {
  const auto text = [thread](int pid, int tid) {
    return std::to_string(pid) + (thread ? "/task/" + std::to_string(tid) : "");
  };
  if (isOurProcfs(procRoot)) {
    return text(viewpoint.pid, viewpoint.tid);
  }

  // Nothing says which namespace a procfs shows, so try the thread's id in each that it is in.
  const std::string task = taskDirectory(viewpoint.tid);
  const std::optional<TaskIdentity> wanted = identifyTask(AT_FDCWD, task);
  const std::string status = contentsOf(AT_FDCWD, task + "/status");
  const std::vector<int> pids = idsIn(status, false);
  const std::vector<int> tids = idsIn(status, true);
  for (std::size_t level = 0; wanted && level < pids.size() && level < tids.size(); ++level) {
    if (identifyTask(procRoot, std::to_string(tids[level])) == wanted) {
      return text(pids[level], tids[level]);
    }
  }
  // A procfs that shows us shows the thread too, but under an id that we cannot learn.
  const bool ourLimit = !wanted || readLinkText(procRoot, "self");
  throw ArgumentError(ENOENT, ourLimit ? Blame::Monitor : Blame::Program,
                      "cannot find the thread in this mount of /proc");
}

std::optional<int> magicLinkOwner(int directory, Viewpoint viewpoint) {
  const std::string task = taskOfLinksIn(directory);
  if (isOurProcfs(directory)) {
    const std::string status = contentsOf(directory, task + "/status");
    const std::vector<int> pids = idsIn(status, false);
    const std::vector<int> tids = idsIn(status, true);
    if (pids.empty() || tids.empty()) {
      throw ArgumentError(ENOENT, Blame::Monitor, "cannot read a task's status in /proc");
    }
    refuseIfMonitor(pids.front());
    return tids.front();
  }

  const std::optional<TaskIdentity> owner = identifyTask(directory, task);
  if (!owner) {
    throw ArgumentError(EACCES, Blame::Monitor, "cannot read a task's PID namespace in /proc");
  }
  if (owner->pidNamespace == readLinkText(AT_FDCWD, "/proc/self/ns/pid")) {
    refuseIfMonitor(owner->pid);
    return owner->tid;
  }
  return findInOurNamespace(*owner, viewpoint);
}

bool mustShareOurRoot(int tid) {
  // chroot(2) takes a capability, which a new user namespace would give. One whose map reads like
  // ours and whose capabilities are gone again still shows in the mounts, as proc_pid_mountinfo(5)
  // lists them from the thread's root.
  const std::string task = taskDirectory(tid);
  return (permittedCapabilities(task) & (1U << CAP_SYS_CHROOT)) == 0 &&
         contentsOf(AT_FDCWD, task + "/uid_map") == contentsOf(AT_FDCWD, "/proc/self/uid_map") &&
         firstMount(task) == firstMount("/proc/self");
}

bool maySearchMoreThanUs(int tid, int directory) {
  constexpr std::uint64_t kOverrides = (1U << CAP_DAC_OVERRIDE) | (1U << CAP_DAC_READ_SEARCH);
  const std::string task = taskDirectory(tid);
  if ((permittedCapabilities(task) & ~permittedCapabilities("/proc/self") & kOverrides) != 0) {
    return true;
  }
  // A non-dumpable task may still look at itself.
  return isOnProcfs(directory) && !readLinkText(AT_FDCWD, (task + "/root").c_str());
}

}  // namespace chaperone
