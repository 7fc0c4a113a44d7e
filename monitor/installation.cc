#include "monitor/installation.h"

#include <filesystem>

namespace chaperone {

Catalog openCatalog() {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  // A working directory that has been removed is no reason not to run.
  const fs::path start = fs::current_path(error);
  return {prefix / "lib/chaperone", error ? "/proc/self/cwd" : start};
}

}  // namespace chaperone
