#pragma once

#include <cstddef>

// The compiler's limits, as docs/spec-language.md states them.

namespace chaperone::specc {

inline constexpr std::size_t kMaxFileSize = std::size_t{1} << 20;
inline constexpr std::size_t kMaxFiles = 64;
inline constexpr std::size_t kMaxNameLength = 128;
inline constexpr int kMaxNesting = 200;         // of brackets, expressions, statements, patterns
inline constexpr int kMaxDefinitionDepth = 32;  // of events or functions that use one another
inline constexpr std::size_t kMaxRules = 4000;
inline constexpr std::size_t kMaxPatternCalls = 2048;
inline constexpr std::size_t kMaxSequenceSteps = 64;
inline constexpr std::size_t kMaxVariables = 32;  // bound by one rule's or event's pattern
inline constexpr std::size_t kMaxErrors = 30;

}  // namespace chaperone::specc
