#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

namespace chaperone::ghost {

// %icc and %xcc, kept as the operands that last set them. Nearly all are set by a comparison and
// read once by a branch, which can then compare the operands itself.
class ConditionCodes {
 public:
  static constexpr unsigned kCarry = 1;
  static constexpr unsigned kOverflow = 2;
  static constexpr unsigned kZero = 4;
  static constexpr unsigned kNegative = 8;
  static constexpr unsigned kAlways = 8;  // the condition; 0 is never

  void setDifference(std::uint64_t left, std::uint64_t right) {
    set(Form::Difference, left, right);
  }
  void setSum(std::uint64_t left, std::uint64_t right) { set(Form::Sum, left, right); }
  void setLogical(std::uint64_t result) { setDifference(result, 0); }
  void setCcr(unsigned ccr) { set(Form::Ccr, ccr & 0xffU, 0); }

  [[nodiscard]] bool isDifference() const { return form_ == Form::Difference; }
  [[nodiscard]] unsigned ccr() const {
    return flags<std::uint32_t>() | flags<std::uint64_t>() << 4U;
  }
  [[nodiscard]] unsigned carry() const { return flags<std::uint32_t>() & kCarry; }

  // `variant` is 0 for %icc.
  [[nodiscard, gnu::always_inline]] bool holds(unsigned condition, unsigned variant) const {
    const unsigned nzvc = variant == 0 ? flags<std::uint32_t>() : flags<std::uint64_t>();
    return ((kTruthTables[condition % 8] >> nzvc) & 1U) != condition / 8;
  }

  // The same, faster, while isDifference().
  template <class Word, unsigned condition>
  [[nodiscard, gnu::always_inline]] bool compares() const {
    using Signed = std::make_signed_t<Word>;
    const auto left = static_cast<Word>(left_);
    const auto right = static_cast<Word>(right_);
    constexpr bool kNegated = condition >= 8;
    if constexpr (condition % 8 == 1) {
      return (left == right) != kNegated;
    } else if constexpr (condition % 8 == 2) {
      return (static_cast<Signed>(left) <= static_cast<Signed>(right)) != kNegated;
    } else if constexpr (condition % 8 == 3) {
      return (static_cast<Signed>(left) < static_cast<Signed>(right)) != kNegated;
    } else if constexpr (condition % 8 == 4) {
      return (left <= right) != kNegated;
    } else {
      static_assert(condition % 8 == 5);
      return (left < right) != kNegated;
    }
  }

  // The flags of `result`, which is left + right, with or without a carry.
  template <class Word>
  [[gnu::always_inline]] static constexpr unsigned ofSum(Word left, Word right, Word result) {
    return ofResult<Word>(result, (left ^ result) & (right ^ result),
                          (left & right) | ((left | right) & ~result));
  }

  template <class Word>
  [[gnu::always_inline]] static constexpr unsigned ofDifference(Word left, Word right,
                                                                Word result) {
    return ofResult<Word>(result, (left ^ right) & (left ^ result),
                          (~left & right) | ((~left | right) & result));
  }

 private:
  enum class Form : std::uint8_t { Difference, Sum, Ccr };

  // Bit NZVC says whether these hold: never, e, le, l, leu, cs, neg, vs.
  static constexpr std::array<std::uint16_t, 8> kTruthTables{0x0000, 0xf0f0, 0xf3fc, 0x33cc,
                                                             0xfafa, 0xaaaa, 0xff00, 0xcccc};

  template <class Word>
  [[gnu::always_inline]] static constexpr unsigned ofResult(Word result, Word overflows,
                                                            Word carries) {
    constexpr unsigned kTop = (sizeof(Word) * 8) - 1;
    return static_cast<unsigned>(((result >> kTop) * kNegative) | (result == 0 ? kZero : 0) |
                                 ((overflows >> kTop) * kOverflow) | (carries >> kTop));
  }

  template <class Word>
  [[nodiscard, gnu::always_inline]] unsigned flags() const {
    const auto left = static_cast<Word>(left_);
    const auto right = static_cast<Word>(right_);
    if (form_ == Form::Difference) {
      return ofDifference<Word>(left, right, left - right);
    }
    if (form_ == Form::Sum) {
      return ofSum<Word>(left, right, left + right);
    }
    return static_cast<unsigned>(left >> (sizeof(Word) == 8 ? 4 : 0)) & 0xfU;
  }

  void set(Form form, std::uint64_t left, std::uint64_t right) {
    left_ = left;
    form_ = form;
    right_ = right;
  }

  std::uint64_t left_ = 0;
  Form form_ = Form::Ccr;
  std::uint64_t right_ = 0;
};

// The conditions of BPr, MOVr and FMOVr.
[[gnu::always_inline]] constexpr bool registerHolds(unsigned condition, std::uint64_t bits) {
  const auto value = static_cast<std::int64_t>(bits);
  const bool plain = ((condition & 2U) != 0 && value < 0) || (condition % 4 != 3 && value == 0);
  return plain != (condition >= 4);
}

}  // namespace chaperone::ghost
