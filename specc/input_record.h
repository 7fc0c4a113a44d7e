#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

// A cached library is followed by the whole text of each file that it was made from. Comparing
// those is as quick as hashing them, and no collision can pass one policy off as another.

namespace chaperone::specc {

// By absolute path. Nothing stands for a file that was looked for in vain.
using Inputs = std::map<std::string, std::optional<std::string>>;

std::optional<std::string> readInput(const std::string& path);

std::string withRecord(std::string library, const Inputs& inputs);

// False too for an entry that is damaged.
bool isUpToDate(std::string_view entry);

}  // namespace chaperone::specc
