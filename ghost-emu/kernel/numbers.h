#pragma once

#include <cstdint>
#include <span>

// Where SPARC Linux, which follows SunOS, numbers things differently from the host.

namespace chaperone::ghost {

inline constexpr int kSignalCount = 64;

int guestErrno(int host);

// Numbers that are no signals stay as they are.
int guestSignal(int host);
int hostSignal(int guest);

// Bit N - 1 stands for signal N.
using SignalSet = std::uint64_t;
constexpr SignalSet signalBit(int signal) { return SignalSet{1} << (signal - 1); }
SignalSet guestSignals(SignalSet host);
SignalSet hostSignals(SignalSet guest);

int guestWaitStatus(int host);

struct NumberPair {
  int guest;
  int host;
};

int hostFlags(std::span<const NumberPair> table, std::uint64_t guest);
int guestFlags(std::span<const NumberPair> table, int host);

bool areOpenFlags(std::uint32_t guest);
int hostOpenFlags(std::uint64_t guest);
int guestOpenFlags(int host);

}  // namespace chaperone::ghost
