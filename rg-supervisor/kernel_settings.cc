// The kernel's own protections, for pinning.sup.

#include <cstdint>
#include <fstream>
#include <string>

namespace helper {

// One that cannot be read counts as turned on.
// NOLINTNEXTLINE(misc-use-internal-linkage): the generated code declares it.
std::int64_t kernelSetting(const std::string& name) {
  std::ifstream file("/proc/sys/" + name);
  std::int64_t value = 0;
  return file >> value ? value : 1;
}

}  // namespace helper
