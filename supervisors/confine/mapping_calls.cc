// A write takes a file's set-uid and set-gid bits and its capabilities away, but not one through a
// shared mapping. Whoever ran the file later would lend the command's code those rights.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>

#include "judge.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr std::uint8_t kFlagsArg = 3;
constexpr std::size_t kDescriptorArg = 4;
constexpr std::int64_t kKindBits = MAP_SHARED | MAP_ANONYMOUS;

// Throws ArgumentError if the process hides the file, which it can begin to do at any moment.
bool lendsRights(const CallContext& context, const OpenFile& file, int fd) {
  if (!S_ISREG(file.facts.mode)) {
    return false;
  }
  const std::string link =
      "/proc/" + std::to_string(context.runtime.tid()) + "/fd/" + std::to_string(fd);
  if ((file.facts.mode & (S_ISUID | S_ISGID)) != 0 ||
      ::getxattr(link.c_str(), "security.capability", nullptr, 0) >= 0) {
    return true;
  }
  if (errno != ENODATA && errno != ENOTSUP) {
    throw ArgumentError(errno, ArgumentError::Blame::Monitor, "cannot read a file's capabilities");
  }
  return false;
}

// mprotect(2) can make any shared mapping of such a descriptor writable.
bool mayWriteThrough(CallContext& context, int fd) {
  const std::int64_t flags = context.runtime.makeCall(Sys::fcntl, {fd, F_GETFL});
  return flags < 0 || (flags & O_ACCMODE) == O_RDWR;
}

void judgeMapping(CallContext& context) {
  if (!context.isEnforced || (context.integer(kFlagsArg) & kKindBits) != MAP_SHARED) {
    return;
  }
  const auto fd = static_cast<int>(context.locked(context.call.arg<Integer>(kDescriptorArg)).get());
  OpenFile file;
  bool lends = false;
  try {
    file = context.runtime.descriptor(fd);
    lends = lendsRights(context, file, fd);
  } catch (const ArgumentError&) {
    // A non-dumpable process hides the file. This chown changes nothing else, as a write would.
    if (mayWriteThrough(context, fd)) {
      if (const std::int64_t result = context.runtime.makeCall(Sys::fchown, {fd, -1, -1})) {
        context.verdict.answer = result;
      }
    }
    return;
  }
  if (!file.facts.exists) {
    context.verdict.answer = -EBADF;
  } else if (lends && mayWriteThrough(context, fd)) {
    context.forbid("may not map " + file.path + " for writing, since it lends rights when it runs",
                   EACCES);
  }
}

}  // namespace

// The command cannot make such a file, so there is none unless it may change files of the user's.
void addMappingCalls(Subscription& calls, const Sandbox& sandbox) {
  if (sandbox.mayChangeOldFiles) {
    calls.add(Sys::mmap, {{kFlagsArg, Compare::Equal, MAP_SHARED, kKindBits}});
  }
}

Judge mappingJudgeFor(const CallInfo& call) {
  if (call.id == Sys::mmap) {
    return {Effect::MemoryMap, judgeMapping};
  }
  const bool mayMapFile = findPath(call) || std::ranges::count(call.args, IntMeaning::Descriptor,
                                                               &ArgInfo::meaning) != 0;
  return {mayMapFile ? Effect::None : Effect::MemoryMap};
}

}  // namespace confine
