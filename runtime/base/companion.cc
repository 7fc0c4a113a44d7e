#include "runtime/base/companion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>
#include <vector>

#include "chaperone/errors.h"
#include "runtime/base/printable.h"

namespace chaperone {

int runCompanion(int argc, char** argv, int (*run)(Words)) {
  constexpr int kFailureStatus = 125;
  try {
    const int status = run(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
    if (std::fflush(stdout) != 0) {
      throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
    }
    return status;
  } catch (const std::exception& error) {
    std::ignore = std::fflush(stdout);
    std::ignore = std::fprintf(stderr, "chaperone: %s\n", printable(error.what()).c_str());
    return kFailureStatus;
  }
}

}  // namespace chaperone
