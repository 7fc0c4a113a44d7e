#include "ghost-emu/cpu/fpu.h"

#include <bit>
#include <cfenv>
#include <limits>
#include <type_traits>

#include "ghost-emu/cpu/trap.h"

namespace chaperone::ghost {
namespace {

#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif
using Bits128 = __uint128_t;

template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t,
                                  std::conditional_t<sizeof(Real) == 8, std::uint64_t, Bits128>>;
template <class Real>
constexpr BitsOf<Real> kSign = BitsOf<Real>{1} << ((sizeof(Real) * 8) - 1);
template <class Real>
constexpr BitsOf<Real> kQuiet =
    BitsOf<Real>{1} << (sizeof(Real) == 4 ? 22 : (sizeof(Real) == 8 ? 51 : 111));

template <class Real>
BitsOf<Real> bitsOf(Real value) {
  return std::bit_cast<BitsOf<Real>>(value);
}

// By the bits, since a comparison would raise an exception for a signalling NaN.
template <class Real>
bool isNan(Real value) {
  return (bitsOf(value) & ~kSign<Real>) > kSign<Real> - (2 * kQuiet<Real>);
}

template <class Real>
bool isSignalling(Real value) {
  return isNan(value) && (bitsOf(value) & kQuiet<Real>) == 0;
}

// The host chooses other NaNs than appendix B of the manual does.
template <class Real>
Real withSparcNan(Real result, Real left, Real right) {
  if (!isNan(result)) [[likely]] {
    return result;
  }
  if (!isNan(left) && !isNan(right)) {
    return std::bit_cast<Real>(kSign<Real> - 1);
  }
  const bool leftWins = !isNan(right) || (isSignalling(left) && !isSignalling(right));
  return std::bit_cast<Real>(bitsOf(leftWins ? left : right) | kQuiet<Real>);
}

// `Value` is a floating-point or integer type; only its size chooses the registers.
template <class Value>
Value get(Fpu& fpu, unsigned number) {
  if constexpr (sizeof(Value) == 4) {
    return std::bit_cast<Value>(fpu.single(number));
  } else if constexpr (sizeof(Value) == 8) {
    return std::bit_cast<Value>(fpu.wide(number));
  } else {
    if ((number & 2U) != 0) {
      raiseTrap(Trap::Kind::IllegalInstruction);
    }
    return std::bit_cast<Value>(Bits128{fpu.wide(number)} << 64U | fpu.wide(number | 2U));
  }
}

template <class Value>
void put(Fpu& fpu, unsigned number, Value value) {
  if constexpr (sizeof(Value) == 4) {
    fpu.setSingle(number, bitsOf(value));
  } else if constexpr (sizeof(Value) == 8) {
    fpu.wide(number) = bitsOf(value);
  } else {
    if ((number & 2U) != 0) {
      raiseTrap(Trap::Kind::IllegalInstruction);
    }
    fpu.wide(number) = static_cast<std::uint64_t>(bitsOf(value) >> 64U);
    fpu.wide(number | 2U) = static_cast<std::uint64_t>(bitsOf(value));
  }
}

float squareRoot(float value) { return __builtin_sqrtf(value); }
double squareRoot(double value) { return __builtin_sqrt(value); }
Quad squareRoot(Quad value) { return __builtin_sqrtf128(value); }

template <class Integer, class Real>
Integer truncate(Real value) {
  using Limits = std::numeric_limits<Integer>;
  constexpr auto kLeast = static_cast<Real>(Limits::min());
  // Where kLeast - 1 cannot be told from kLeast, no value lies between them either.
  if (!isNan(value) && value < -kLeast && (value >= kLeast || value - kLeast > -1)) {
    return static_cast<Integer>(value);
  }
  std::feraiseexcept(FE_INVALID);
  return !isNan(value) && value < 0 ? Limits::min() : Limits::max();
}

// The operations whose `opf` ends in the precision of their operands. False for any other.
template <class Real>
[[gnu::always_inline]] inline bool computeIn(Fpu& fpu, const Instruction& in) {
  const auto right = [&] { return get<Real>(fpu, in.rs2); };
  const auto binary = [&](auto operation) {
    const Real left = get<Real>(fpu, in.rs1);
    put(fpu, in.rd, withSparcNan<Real>(operation(left, right()), left, right()));
  };
  // clang-format off
  switch (in.immediate & ~3) {
    case 0x00: put(fpu, in.rd, bitsOf(right())); break;
    case 0x04: put(fpu, in.rd, bitsOf(right()) ^ kSign<Real>); break;
    case 0x08: put(fpu, in.rd, bitsOf(right()) & ~kSign<Real>); break;
    case 0x28: put(fpu, in.rd, withSparcNan(squareRoot(right()), right(), right())); break;
    case 0x40: binary([](Real a, Real b) { return a + b; }); break;
    case 0x44: binary([](Real a, Real b) { return a - b; }); break;
    case 0x48: binary([](Real a, Real b) { return a * b; }); break;
    case 0x4c: binary([](Real a, Real b) { return a / b; }); break;
    case 0x80: put(fpu, in.rd, truncate<std::int64_t>(right())); break;
    case 0xd0: put(fpu, in.rd, truncate<std::int32_t>(right())); break;
    default: return false;
  }
  // clang-format on
  return true;
}

template <class From, class To>
void convert(Fpu& fpu, const Instruction& in) {
  put(fpu, in.rd, static_cast<To>(get<From>(fpu, in.rs2)));
}

template <class From, class To, bool negates = false>
void multiplyWide(Fpu& fpu, const Instruction& in) {
  const To left = get<From>(fpu, in.rs1);
  const To right = get<From>(fpu, in.rs2);
  put(fpu, in.rd, withSparcNan<To>(negates ? -(left * right) : left * right, left, right));
}

// VIS 3's negating and halving operations. A NaN keeps its sign.
template <class Real, class Wider>
void computeNegatedOrHalved(Fpu& fpu, const Instruction& in) {
  const Real left = get<Real>(fpu, in.rs1);
  const Real right = get<Real>(fpu, in.rs2);
  const auto half = [&](Real addend) {
    return static_cast<Real>((static_cast<Wider>(left) + static_cast<Wider>(addend)) / 2);
  };
  const auto finish = [&](Real result) { put(fpu, in.rd, withSparcNan(result, left, right)); };
  // clang-format off
  switch (in.immediate & ~3) {
    case 0x50: finish(-(left + right)); break;
    case 0x58: finish(-(left * right)); break;
    case 0x60: finish(half(right)); break;
    case 0x64: finish(half(-right)); break;
    default: finish(-half(right));
  }
  // clang-format on
}

void computeAny(Fpu& fpu, const Instruction& in) {
  const int precision = in.immediate & 3;
  if ((precision == 2 && computeIn<double>(fpu, in)) ||
      (precision == 1 && computeIn<float>(fpu, in)) ||
      (precision == 3 && computeIn<Quad>(fpu, in))) {
    return;
  }
  // clang-format off
  switch (in.immediate) {
    case 0x51: case 0x59: case 0x61: case 0x65: case 0x71: computeNegatedOrHalved<float, double>(fpu, in); break;
    case 0x52: case 0x5a: case 0x62: case 0x66: case 0x72: computeNegatedOrHalved<double, Quad>(fpu, in); break;
    case 0x69: multiplyWide<float, double>(fpu, in); break;
    case 0x79: multiplyWide<float, double, true>(fpu, in); break;
    case 0x6e: multiplyWide<double, Quad>(fpu, in); break;
    case 0x84: convert<std::int64_t, float>(fpu, in); break;
    case 0x88: convert<std::int64_t, double>(fpu, in); break;
    case 0x8c: convert<std::int64_t, Quad>(fpu, in); break;
    case 0xc4: convert<std::int32_t, float>(fpu, in); break;
    case 0xc6: convert<double, float>(fpu, in); break;
    case 0xc7: convert<Quad, float>(fpu, in); break;
    case 0xc8: convert<std::int32_t, double>(fpu, in); break;
    case 0xc9: convert<float, double>(fpu, in); break;
    case 0xcb: convert<Quad, double>(fpu, in); break;
    case 0xcc: convert<std::int32_t, Quad>(fpu, in); break;
    case 0xcd: convert<float, Quad>(fpu, in); break;
    case 0xce: convert<double, Quad>(fpu, in); break;
    default: raiseTrap(Trap::Kind::IllegalInstruction);
  }
  // clang-format on
}

template <class Real>
void fuse(Fpu& fpu, const Instruction& in) {
  const Real left = get<Real>(fpu, in.rs1);
  const Real right = get<Real>(fpu, in.rs2);
  const Real third = get<Real>(fpu, in.condition);
  const int form = in.immediate >> 2;  // madd, msub, nmsub, nmadd
  const Real addend = form == 1 || form == 2 ? -third : third;
  Real result{};
  if constexpr (sizeof(Real) == 4) {
    result = __builtin_fmaf(left, right, addend);
  } else {
    result = __builtin_fma(left, right, addend);
  }
  const Real factor = isNan(right) ? right : left;
  put(fpu, in.rd, withSparcNan(form >= 2 ? -result : result, factor, third));
}

template <class Real>
std::uint8_t relate(Fpu& fpu, const Instruction& in) {
  const Real left = get<Real>(fpu, in.rs1);
  const Real right = get<Real>(fpu, in.rs2);
  if (isNan(left) || isNan(right)) {
    if ((in.immediate & 4) != 0 || isSignalling(left) || isSignalling(right)) {
      std::feraiseexcept(FE_INVALID);
    }
    return 3;
  }
  return (left < right ? 1 : 0) + (left > right ? 2 : 0);
}

unsigned takeHostExceptions() {
  const int raised = std::fetestexcept(FE_ALL_EXCEPT);
  if (raised == 0) {
    return 0;
  }
  std::feclearexcept(FE_ALL_EXCEPT);
  const auto bit = [&](int host, unsigned guest) { return (raised & host) != 0 ? guest : 0; };
  return bit(FE_INEXACT, Fpu::kInexact) | bit(FE_DIVBYZERO, Fpu::kDivisionByZero) |
         bit(FE_UNDERFLOW, Fpu::kUnderflow) | bit(FE_OVERFLOW, Fpu::kOverflow) |
         bit(FE_INVALID, Fpu::kInvalid);
}

constexpr std::array<unsigned, 4> kCodeShifts{10, 32, 34, 36};
constexpr std::array<int, 4> kRoundingModes{FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};

}  // namespace

std::uint64_t Fpu::fsr() {
  accrued_ |= takeHostExceptions();
  std::uint64_t value = control_ | accrued_ << 5U | current_;
  for (std::size_t i = 0; i < codes_.size(); ++i) {
    value |= std::uint64_t{codes_[i]} << kCodeShifts[i];
  }
  return value;
}

void Fpu::setFsr(std::uint64_t value) {
  takeHostExceptions();
  control_ = value & 0xcf80'0000;
  accrued_ = (value >> 5U) & 0x1fU;
  current_ = value & 0x1fU;
  for (std::size_t i = 0; i < codes_.size(); ++i) {
    codes_[i] = (value >> kCodeShifts[i]) & 3U;
  }
  std::fesetround(kRoundingModes[control_ >> 30U]);
}

void Fpu::resume() const {
  if (control_ >> 30U != 0) {
    std::fesetround(kRoundingModes[control_ >> 30U]);
  }
}

// An operation that traps leaves the registers as they were.
template <class Operation>
[[gnu::noinline]] void Fpu::trapping(Operation operation) {
  accrued_ |= takeHostExceptions();
  const Fpu before = *this;
  operation();
  const unsigned raised = takeHostExceptions();
  if ((raised & enabledTraps()) != 0) {
    *this = before;
    current_ = raised & enabledTraps();
    raiseTrap(Trap::Kind::FloatingPoint, current_);
  }
  accrued_ |= current_ = raised;
}

void Fpu::compute(const Instruction& instruction) {
  if (enabledTraps() == 0) [[likely]] {
    computeAny(*this, instruction);
  } else {
    trapping([this, &instruction] { computeAny(*this, instruction); });
  }
}

void Fpu::multiplyAndAdd(const Instruction& instruction) {
  const int precision = instruction.immediate & 3;
  if (precision != 1 && precision != 2) {
    raiseTrap(Trap::Kind::IllegalInstruction);
  }
  trapping([&] { (precision == 1 ? fuse<float> : fuse<double>)(*this, instruction); });
}

void Fpu::compare(const Instruction& instruction) {
  const auto operation = [this, &instruction] {
    constexpr std::array kByPrecision{relate<float>, relate<double>, relate<Quad>};
    codes_[instruction.rd % 4] = kByPrecision[(instruction.immediate & 3) - 1](*this, instruction);
  };
  if (enabledTraps() == 0) [[likely]] {
    operation();
  } else {
    trapping(operation);
  }
}

void Fpu::move(const Instruction& instruction, unsigned precision) {
  Instruction plain = instruction;
  plain.immediate = static_cast<std::int32_t>(precision);
  computeAny(*this, plain);
}

}  // namespace chaperone::ghost
