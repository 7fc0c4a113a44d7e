#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace chaperone {

// The name that `given` is most likely a misspelling of, if any is close enough for a
// "did you mean". Case is ignored, and the first of equally near names wins.
std::optional<std::string_view> nearestName(std::string_view given,
                                            std::span<const std::string_view> names);

// "a, b, c". In place of fmt::join, which GCC 12 at -O3 takes for an overflow.
std::string listNames(std::span<const std::string_view> names);

}  // namespace chaperone
