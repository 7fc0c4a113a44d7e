#include "arch/linux/recording/recorded_tracee.h"

#include <fcntl.h>

#include "arch/linux/path/path_resolver.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {

void RecordedTracee::refuse() { throw notRecorded(); }

std::size_t RecordedTracee::read(Address from, std::span<char> into) {
  if (isStopped()) {
    return thread_->read(from, into);
  }
  return call_->memoryAt(toNumber(from), moment_ == Moment::Exit).copy(into.data(), into.size());
}

// The stub has seen to it that the root is ours, and that the name does not climb.
std::string RecordedTracee::absolutePath(const PathQuery& query) {
  const std::optional<std::string_view> start =
      query.path.starts_with('/') ? "/" : call_->nameOf(query.directory.value_or(AT_FDCWD), false);
  return start ? joinedPath(std::string(*start), query.path) : "";
}

std::string RecordedTracee::descriptorPath(int fd) {
  if (isStopped()) {
    return thread_->descriptorPath(fd);
  }
  return std::string(fd < 0 ? "" : call_->nameOf(fd, moment_ == Moment::Exit).value_or(""));
}

SocketFacts RecordedTracee::socketFacts(int fd, std::uint64_t inode) {
  return isStopped() ? thread_->socketFacts(fd, inode) : SocketFacts{.inode = inode};
}

}  // namespace chaperone
