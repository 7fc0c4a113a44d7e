#pragma once

#include <cstdint>

namespace chaperone::stub {

// The stub's code begins with this. Each is an offset from there.
struct Landmarks {
  std::uint32_t entry;
  std::uint32_t onOwnStack;  // up to here, only rcx and r11 have changed
  std::uint32_t saved;       // from here on, the ring has all of the program's registers
  std::uint32_t afterCall;   // the program's call returns here
  std::uint32_t staged;      // from here on, the ring's stage says so again
};

}  // namespace chaperone::stub
