#include "arch/linux/kernel_version.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "arch/linux/proc_files.h"
#include "chaperone/errors.h"

namespace chaperone {
namespace {

// The newest thing with no fallback is STATX_MNT_ID. An older kernel leaves that field zero without
// an error, so all mounts would look alike. docs/limits.md lists the rest.
constexpr std::pair<std::uint64_t, std::uint64_t> kOldest{5, 8};

}  // namespace

std::optional<std::string> findKernelTooOld() {
  utsname system{};
  ::uname(&system);
  const std::string_view release = system.release;
  const std::pair version{numberAt(release).value_or(0),
                          numberAt(release.substr(release.find('.') + 1)).value_or(0)};
  if (version >= kOldest) {
    return std::nullopt;
  }
  return fmt::format("Linux {} is too old; Chaperone needs {}.{} or later", release, kOldest.first,
                     kOldest.second);
}

void requireSupportedKernel() {
  if (const std::optional<std::string> problem = findKernelTooOld()) {
    throw Error(*problem);
  }
}

}  // namespace chaperone
