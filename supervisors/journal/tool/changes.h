#pragma once

#include <string>

namespace journal {

// `chaperone changes`.
void showChanges(const std::string& directory, bool withDiffs);

}  // namespace journal
