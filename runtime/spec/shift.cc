#include "chaperone/spec_names.h"

namespace chaperone::spec {
namespace {

// A pair is a number: 2 if the condition holds under the old name, and 1 under the new.
constexpr unsigned kPairs = 4;

constexpr unsigned bitOf(bool before, bool after) {
  return 1U << ((before ? 2U : 0U) | (after ? 1U : 0U));
}

template <class Operation>
unsigned combine(unsigned left, unsigned right, Operation operation) {
  unsigned pairs = 0;
  for (unsigned one = 0; one < kPairs; ++one) {
    for (unsigned other = 0; other < kPairs; ++other) {
      pairs |= ((left >> one) & (right >> other) & 1U) << operation(one, other);
    }
  }
  return pairs;
}

}  // namespace

Shift::Shift(bool before, bool after) : pairs_(bitOf(before, after)) {}

Shift Shift::unknown() { return Shift(bitOf(false, false) | bitOf(true, true)); }

Shift Shift::anything() { return Shift((1U << kPairs) - 1); }

bool Shift::canBe(bool before, bool after) const { return (pairs_ & bitOf(before, after)) != 0; }

bool Shift::before() const { return canBe(true, false) || canBe(true, true); }

bool Shift::after() const { return canBe(false, true) || canBe(true, true); }

Shift Shift::operator!() const {
  return Shift(combine(pairs_, bitOf(true, true), [](unsigned a, unsigned b) { return a ^ b; }));
}

Shift Shift::operator&(Shift other) const {
  return Shift(combine(pairs_, other.pairs_, [](unsigned a, unsigned b) { return a & b; }));
}

Shift Shift::operator|(Shift other) const {
  return Shift(combine(pairs_, other.pairs_, [](unsigned a, unsigned b) { return a | b; }));
}

Shift Shift::operator+(Shift other) const { return Shift(pairs_ | other.pairs_); }

}  // namespace chaperone::spec
