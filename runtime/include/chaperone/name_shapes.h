#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "chaperone/api.h"

// For a supervisor that learns: from one file's name to those that other runs will choose.

namespace chaperone {

// The glob that matches just this name.
CHAPERONE_API std::string escapeGlob(std::string_view name);

// A glob for a name with a random part. `isTemporary` says that the file is known not to stay.
CHAPERONE_API std::optional<std::string> temporaryGlob(const std::string& name, bool isExclusive,
                                                       bool isTemporary);

// A glob for a name with a counter, a date or a hash in it.
CHAPERONE_API std::optional<std::string> seriesGlob(const std::string& name);

// Whether it holds other programs' files, so that some of its files must not stand for all.
CHAPERONE_API bool isSharedDirectory(const std::string& directory, const std::string& home);

}  // namespace chaperone
