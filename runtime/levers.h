#pragma once

#include <cstdint>

namespace chaperone {

// A way to save time that changes no verdict. CHAPERONE_WITHOUT turns any of them off, so that the
// tests and the benchmarks can show both.
enum class Lever : std::uint8_t {
  Polling,
  LazySweeps,
  SharedRoot,
  EarlyAnswers,
  RuleKeys,
  Notifications
};

// Throws Error if the variable names a lever that does not exist.
bool isOn(Lever lever);
inline void checkLevers() { isOn(Lever::Polling); }

}  // namespace chaperone
