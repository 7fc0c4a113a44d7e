#include "arch/linux/host/kernel_version.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "arch/linux/host/proc_files.h"
#include "chaperone/errors.h"

namespace chaperone {
namespace {

// The newest thing with no fallback is STATX_MNT_ID. An older kernel leaves that field zero without
// an error, so all mounts would look alike. docs/limits.md lists the rest.
constexpr KernelVersion kOldest{5, 8};

std::string kernelRelease() {
  utsname system{};
  ::uname(&system);
  return system.release;
}

}  // namespace

bool isKernelAtLeast(KernelVersion version) {
  const std::string release = kernelRelease();
  return KernelVersion{numberAt(release).value_or(0),
                       numberAt(release.substr(release.find('.') + 1)).value_or(0)} >= version;
}

std::optional<std::string> findKernelTooOld() {
  if (isKernelAtLeast(kOldest)) {
    return std::nullopt;
  }
  return fmt::format("Linux {} is too old; Chaperone needs {}.{} or later", kernelRelease(),
                     kOldest.first, kOldest.second);
}

void requireSupportedKernel() {
  if (const std::optional<std::string> problem = findKernelTooOld()) {
    throw Error(*problem);
  }
}

}  // namespace chaperone
