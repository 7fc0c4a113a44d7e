#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/api.h"

namespace chaperone {

// The one glob dialect: `*` stays inside one component, `**` crosses them, a pattern with no `/`
// matches the last component, and a matched directory covers its contents. A leading `/` is the
// root, a leading `**/` is anywhere, and any other pattern with a `/` starts at `startDirectory`.
class CHAPERONE_API Glob {
 public:
  // Throws Error on a malformed or oversized pattern.
  Glob(std::string_view pattern, std::string_view startDirectory);

  [[nodiscard]] bool matches(std::string_view absolutePath) const;

 private:
  std::vector<std::string> components_;
};

}  // namespace chaperone
