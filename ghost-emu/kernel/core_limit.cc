#include "ghost-emu/kernel/core_limit.h"

#include <algorithm>
#include <cerrno>

namespace chaperone::ghost {
namespace {

// Too small for a file, and unlike 0 it also stops a dump to a pipe; see core(5).
constexpr rlim_t kNoDump = 1;

rlimit hostLimit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_CORE, &limit);
  return limit;
}

int setHostLimit(rlim_t soft, rlim_t hard) {
  const rlimit limit{std::min(soft, hard), hard};
  return ::setrlimit(RLIMIT_CORE, &limit) == 0 ? 0 : -errno;
}

}  // namespace

CoreLimit::CoreLimit() : soft_(hostLimit().rlim_cur) { suppress(); }

int CoreLimit::change(const rlimit* wanted, rlimit& old) {
  old = {soft_, hostLimit().rlim_max};
  if (wanted == nullptr) {
    return 0;
  }
  const int result =
      wanted->rlim_cur > wanted->rlim_max ? -EINVAL : setHostLimit(kNoDump, wanted->rlim_max);
  if (result == 0) {
    soft_ = wanted->rlim_cur;
  }
  return result;
}

void CoreLimit::restore() const { setHostLimit(soft_, hostLimit().rlim_max); }

void CoreLimit::suppress() { setHostLimit(kNoDump, hostLimit().rlim_max); }

}  // namespace chaperone::ghost
