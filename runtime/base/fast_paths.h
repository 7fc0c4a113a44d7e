#pragma once

#include <cstdint>

namespace chaperone {

// A way to save time that changes no verdict. CHAPERONE_WITHOUT turns any of them off, so that the
// tests and the benchmarks can show both.
enum class FastPath : std::uint8_t {
  Polling,
  LazySweeps,
  SharedRoot,
  EarlyAnswers,
  RuleKeys,
  Notifications,
  Recording
};

// Throws Error if the variable names one that does not exist.
bool isOn(FastPath path);
inline void checkFastPaths() { isOn(FastPath::Polling); }

}  // namespace chaperone
