#pragma once

#include <string>
#include <vector>

namespace journal {

// `chaperone undo`. False if it has left something alone, or could not put it back.
bool undo(const std::string& directory, const std::vector<std::string>& paths, bool isForced);

}  // namespace journal
