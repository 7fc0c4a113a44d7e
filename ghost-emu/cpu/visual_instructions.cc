// The VIS instructions that work on floating-point registers as vectors.

#include <functional>
#include <optional>

#include "ghost-emu/cpu/cpu.h"
#include "ghost-emu/cpu/lanes.h"

namespace chaperone::ghost {
namespace {

using S64 = std::int64_t;

// Two vectors with lanes of one kind.
struct Pair {
  U64 left;
  U64 right;
  unsigned width;
  bool isSigned;

  template <class Operation>
  [[nodiscard]] U64 gather(unsigned resultWidth, Operation operation) const {
    const auto lane = isSigned ? signedLane : unsignedLane;
    return fromLanes(resultWidth, 64 / width, [&](unsigned i) {
      return operation(lane(left, width, i), lane(right, width, i));
    });
  }
  template <class Operation>
  [[nodiscard]] U64 each(Operation operation) const {
    return gather(width, operation);
  }
  template <class Operation>
  [[nodiscard]] U64 saturated(Operation operation) const {
    return each([&](S64 a, S64 b) { return saturate(operation(a, b), width, isSigned); });
  }
  [[nodiscard]] U64 least() const {
    return each([](S64 a, S64 b) { return std::min(a, b); });
  }
  [[nodiscard]] U64 most() const {
    return each([](S64 a, S64 b) { return std::max(a, b); });
  }
};

// Bits 1 to 4 of `opf` are the truth table.
U64 combine(unsigned opf, U64 left, U64 right) {
  const auto when = [&](unsigned bit, U64 bits) { return ((opf >> bit) & 1U) != 0 ? bits : 0; };
  return when(1, ~left & ~right) | when(2, left & ~right) | when(3, ~left & right) |
         when(4, left & right);
}

// Bit 1 of `opf` widens the lanes, bit 2 subtracts, and bit 3 saturates.
U64 addLanes(unsigned opf, U64 left, U64 right) {
  const Pair lanes{left, right, (opf & 2U) != 0 ? 32U : 16U, true};
  const auto operation = [&](S64 a, S64 b) { return (opf & 4U) != 0 ? a - b : a + b; };
  return (opf & 8U) != 0 ? lanes.saturated(operation) : lanes.each(operation);
}

// Bit 2 of `opf` widens the lanes, bit 1 shifts to the right, and bit 3 minds the sign.
U64 shiftLanes(unsigned opf, U64 left, U64 right) {
  const Pair lanes{left, right, (opf & 4U) != 0 ? 32U : 16U, (opf & 8U) != 0};
  const auto operation = [&](S64 a, S64 b) {
    const S64 count = b & (lanes.width - 1);
    return (opf & 2U) != 0 ? a >> count : a << count;
  };
  return lanes.isSigned ? lanes.saturated(operation) : lanes.each(operation);
}

U64 distance(U64 left, U64 right) {
  U64 sum = 0;
  for (unsigned i = 0; i < 8; ++i) {
    sum += std::abs(unsignedLane(left, 8, i) - unsignedLane(right, 8, i));
  }
  return sum;
}

// Those whose result goes to an integer register.
std::optional<U64> compareLanes(unsigned opf, U64 left, U64 right) {
  const auto order = [&](unsigned width, bool isSigned, bool isGreater) {
    return Pair{left, right, width, isSigned}.gather(
        1, [&](S64 a, S64 b) { return (a > b) == isGreater; });
  };
  const auto equality = [&](unsigned width) {
    return Pair{left, right, width, false}.gather(
        1, [&](S64 a, S64 b) { return (a == b) == ((opf & 8U) != 0); });
  };
  const unsigned width = (opf & 4U) != 0 ? 32 : 16;
  // clang-format off
  switch (opf) {
    case 0x20: case 0x24: case 0x28: case 0x2c: return order(width, true, (opf & 8U) != 0);
    case 0x22: case 0x26: case 0x2a: case 0x2e: return equality(width);
    case 0x34: case 0x3c: return order(8, true, opf == 0x3c);
    case 0x3f: return distance(left, right);
    case 0x120: case 0x128: return order(8, false, opf == 0x128);
    case 0x122: case 0x12a: return equality(8);
    case 0x12b: case 0x12e: return order(16, false, opf == 0x12b);
    case 0x12c: case 0x12f: return order(32, false, opf == 0x12c);
    default: return std::nullopt;
  }
  // clang-format on
}

// Those that treat each lane of two whole registers alike.
std::optional<U64> calculateLanes(unsigned opf, U64 left, U64 right) {
  const auto signedLanes = [&](unsigned width) { return Pair{left, right, width, true}; };
  const auto unsignedLanes = [&](unsigned width) { return Pair{left, right, width, false}; };
  // clang-format off
  switch (opf) {
    case 0x21: case 0x23: case 0x25: case 0x27:
    case 0x29: case 0x2b: case 0x2d: case 0x2f: return shiftLanes(opf, left, right);
    case 0x36: return signedLanes(16).each([](S64 a, S64 b) { return ((a >> 8) * b + 0x80) >> 8; });
    case 0x37: return signedLanes(16).each([](S64 a, S64 b) { return ((a & 0xff) * b + 0x8000) >> 16; });
    case 0x40: return signedLanes(16).each([](S64 a, S64 b) { return (a + b + 1) >> 1; });
    case 0x42: return left + right;
    case 0x44: return unsignedLanes(16).each([](S64 a, S64 b) { return a + b + ((a + b) >> 16); });
    case 0x46: return left - right;
    case 0x11a: case 0x11b: case 0x11c: return signedLanes(8U << (opf - 0x11a)).least();
    case 0x11d: case 0x11e: case 0x11f: return signedLanes(8U << (opf - 0x11d)).most();
    case 0x123: return unsignedLanes(16).saturated(std::plus());
    case 0x124: return signedLanes(8).each(std::plus());
    case 0x126: return signedLanes(8).saturated(std::plus());
    case 0x127: return unsignedLanes(8).saturated(std::plus());
    case 0x153: return unsignedLanes(16).saturated(std::minus());
    case 0x154: return signedLanes(8).each(std::minus());
    case 0x156: return signedLanes(8).saturated(std::minus());
    case 0x157: return unsignedLanes(8).saturated(std::minus());
    case 0x15a: case 0x15b: case 0x15c: return unsignedLanes(8U << (opf - 0x15a)).least();
    case 0x15d: case 0x15e: case 0x15f: return unsignedLanes(8U << (opf - 0x15d)).most();
    default: return std::nullopt;
  }
  // clang-format on
}

// Those that make wider lanes from a single register's.
std::optional<U64> widenLanes(unsigned opf, U64 left, U64 right, U64 wideRight) {
  const auto scalePixels = [&](auto factor) {
    return fromLanes(
        16, 4, [&](unsigned i) { return (unsignedLane(left, 8, i) * factor(i) + 0x80) >> 8; });
  };
  const auto multiply = [&](auto part) {
    return fromLanes(32, 2, [&](unsigned i) {
      return part(signedLane(left, 16, i)) * signedLane(right, 16, i);
    });
  };
  // clang-format off
  switch (opf) {
    case 0x31: return scalePixels([&](unsigned i) { return signedLane(wideRight, 16, i); });
    case 0x33: return scalePixels([&](unsigned /*i*/) { return signedLane(right, 16, 1); });
    case 0x35: return scalePixels([&](unsigned /*i*/) { return signedLane(right, 16, 0); });
    case 0x38: return multiply([](S64 lane) { return lane & ~0xff; });
    case 0x39: return multiply([](S64 lane) { return lane & 0xff; });
    case 0x4b: return fromLanes(8, 8, [&](unsigned i) { return unsignedLane(i % 2 != 0 ? left : right, 8, i / 2); });
    case 0x4d: return fromLanes(16, 4, [&](unsigned i) { return unsignedLane(right, 8, i) << 4; });
    default: return std::nullopt;
  }
  // clang-format on
}

// The rest, most of which follow %gsr: its alignment, its scale or its mask.
void rearrangeLanes(Fpu& fpu, const Instruction& in, U64 left, U64 right) {
  const U64 scale = (fpu.gsr >> 3U) & 31U;
  const U64 offset = (fpu.gsr & 7U) * 8;
  const auto pixel16 = [&](unsigned i) {
    return saturate((signedLane(right, 16, i) << (scale % 16)) >> 7, 8, false);
  };
  const auto fixed = [&](unsigned i) {
    return saturate((signedLane(right, 32, i) << scale) >> 16, 16, true);
  };
  const auto pixel32 = [&](unsigned i) {
    return unsignedLane(left, 32, i) << 8 |
           saturate((signedLane(right, 32, i) << scale) >> 23, 8, false);
  };
  const auto shuffled = [&](unsigned i) {
    const auto chosen = static_cast<unsigned>(unsignedLane(fpu.gsr >> 32U, 4, i));
    return unsignedLane(chosen < 8 ? left : right, 8, 7 - (chosen % 8));
  };
  // clang-format off
  switch (in.immediate) {
    case 0x3a: fpu.wide(in.rd) = fromLanes(32, 2, pixel32); break;
    case 0x3b: fpu.setSingle(in.rd, static_cast<U32>(fromLanes(8, 4, pixel16))); break;
    case 0x3d: fpu.setSingle(in.rd, static_cast<U32>(fromLanes(16, 2, fixed))); break;
    case 0x3e: fpu.wide(in.rd) += distance(left, right); break;
    case 0x48: fpu.wide(in.rd) = offset == 0 ? left : left << offset | right >> (64 - offset); break;
    case 0x4c: fpu.wide(in.rd) = fromLanes(8, 8, shuffled); break;
    default: raiseTrap(Trap::Kind::IllegalInstruction);
  }
  // clang-format on
}

}  // namespace

void executeVisual(Cpu& cpu, const Instruction& instruction) {
  Fpu& fpu = cpu.fpu;
  const auto opf = static_cast<unsigned>(instruction.immediate);
  const U64 left = fpu.wide(instruction.rs1);
  const U64 right = fpu.wide(instruction.rs2);
  const U64 singleLeft = fpu.single(instruction.rs1);
  const U64 singleRight = fpu.single(instruction.rs2);
  if (opf >= 0x50 && opf < 0x80) {
    const auto operation = opf < 0x60 ? addLanes : combine;
    if ((opf & 1U) != 0) {
      fpu.setSingle(instruction.rd, static_cast<U32>(operation(opf, singleLeft, singleRight)));
    } else {
      fpu.wide(instruction.rd) = operation(opf, left, right);
    }
  } else if (const std::optional<U64> mask = compareLanes(opf, left, right)) {
    cpu.setDestination(instruction, *mask);
  } else if (const std::optional<U64> lanes = calculateLanes(opf, left, right)) {
    fpu.wide(instruction.rd) = *lanes;
  } else if (const std::optional<U64> wider = widenLanes(opf, singleLeft, singleRight, right)) {
    fpu.wide(instruction.rd) = *wider;
  } else if (!executeVisualInteger(cpu, instruction)) {
    rearrangeLanes(fpu, instruction, left, right);
  }
}

}  // namespace chaperone::ghost
