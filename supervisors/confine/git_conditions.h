#pragma once

#include <string>
#include <vector>

namespace confine {

// Whether git would follow `key`, an includeif.CONDITION.path in the file `config`, in the
// repository of one of `places`. git itself cannot be asked: it would obey that repository's
// settings, outside the sandbox.
bool isConditionMet(const std::string& key, const std::string& config,
                    const std::vector<std::string>& places);

}  // namespace confine
