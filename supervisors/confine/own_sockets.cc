#include "own_sockets.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "paths.h"
#include "proc_facts.h"

namespace confine {
namespace {

// The other half of the monitor's descriptors is for its own work.
std::size_t mostFiles() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return descriptors.rlim_cur / 2;
}

// By proc_net(5). For TCP, only those that listen.
std::set<std::uint64_t> socketsOn(int port, const std::string& protocol) {
  constexpr std::size_t kMaxSize = std::size_t{256} << 20;
  constexpr std::size_t kAddress = 1;
  constexpr std::size_t kState = 3;
  constexpr std::size_t kInode = 9;
  constexpr int kHex = 16;
  std::set<std::uint64_t> inodes;
  for (const std::string& table :
       {"/proc/self/net/" + protocol, "/proc/self/net/" + protocol + "6"}) {
    for (const std::string& line : splitAt(readStart(table, kMaxSize), '\n')) {
      std::vector<std::string> fields = splitAt(line, ' ');
      std::erase(fields, "");
      if (fields.size() > kInode &&
          (protocol != "tcp" || std::strtol(fields[kState].c_str(), nullptr, kHex) == TCP_LISTEN) &&
          std::strtol(&fields[kAddress][fields[kAddress].find(':') + 1], nullptr, kHex) == port) {
        inodes.insert(std::stoull(fields[kInode]));
      }
    }
  }
  return inodes;
}

}  // namespace

bool hasListener(int port) { return !socketsOn(port, "tcp").empty(); }

bool isOwnUdpPort(int port, const std::vector<int>& tree) {
  std::set<std::string> links;
  for (const std::uint64_t inode : socketsOn(port, "udp")) {
    links.insert("socket:[" + std::to_string(inode) + "]");
  }
  for (const int pid : links.empty() ? std::vector<int>{} : tree) {
    for (const std::string& fd : entriesOf(procOf(pid) + "/fd")) {
      if (links.erase(linkText(procOf(pid) + "/fd/" + fd).value_or("")) > 0 && links.empty()) {
        return true;
      }
    }
  }
  return false;
}

OwnSockets::~OwnSockets() {
  for (const auto& [id, fd] : files_) {
    ::close(fd);
  }
}

void OwnSockets::forgetRemoved() {
  constexpr std::size_t kFewest = 16;
  std::erase_if(files_, [](const auto& file) {
    struct stat status{};
    return ::fstat(file.second, &status) == 0 && status.st_nlink == 0 && ::close(file.second) == 0;
  });
  nextSweep_ = std::min((2 * files_.size()) + kFewest, mostFiles());
}

void OwnSockets::add(const std::string& path) {
  if (files_.size() >= nextSweep_) {
    forgetRemoved();
  }
  struct stat status{};
  const int fd =
      files_.size() < mostFiles() ? ::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
  if (fd >= 0 && (::fstat(fd, &status) != 0 ||
                  !files_.try_emplace({status.st_dev, status.st_ino}, fd).second)) {
    ::close(fd);
  }
}

bool OwnSockets::has(const chaperone::FileFacts& facts) const {
  return files_.contains({facts.device, facts.inode});
}

void OwnSockets::addListener(int port, std::uint64_t inode) {
  constexpr std::size_t kMostOnOnePort = 1024;
  std::set<std::uint64_t>& own = listeners_[port];
  if (own.size() >= kMostOnOnePort) {
    const std::set<std::uint64_t> live = socketsOn(port, "tcp");
    std::erase_if(own, [&](std::uint64_t old) { return !live.contains(old); });
  }
  own.insert(inode);
}

bool OwnSockets::isOnlyListener(int port) const {
  const auto own = listeners_.find(port);
  if (own == listeners_.end()) {
    return false;
  }
  const std::set<std::uint64_t> live = socketsOn(port, "tcp");
  return !live.empty() && std::ranges::includes(own->second, live);
}

}  // namespace confine
