#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "link.h"

namespace chaperone::stackghost {

struct Violation {
  Address frame{};
  std::uint64_t programCounter = 0;
  std::optional<Link> expected;  // unknown where the scheme keeps no copy
  Link found;
};

// Private copies of the links of flushed frames. The program reads those frames itself, to throw
// an exception or to longjmp(), so they lie on the stack in the clear, in every mode.
class OpenFrames {
 public:
  void record(const WindowFrame& frame);

  // At the fill of a frame that was not spilled. May change the frame.
  [[nodiscard]] std::optional<Violation> check(const RtIfc& runtime, WindowFrame& frame);

  [[nodiscard]] std::optional<Link> find(Address frame) const;
  [[nodiscard]] std::size_t peak() const { return peak_; }

 private:
  static constexpr std::size_t kFirstSweep = 256;

  struct Entry {
    Link link;
    bool isJumpTarget = false;  // setjmp() may have been called here
  };

  void distrust(WindowFrame& frame, const std::optional<Link>& expected);
  void sweep(const RtIfc& runtime, const WindowFrame& frame);

  std::map<Address, Entry> entries_;
  std::map<Address, Violation> deadEnds_;
  std::size_t sweepAt_ = kFirstSweep;
  std::size_t peak_ = 0;
};

}  // namespace chaperone::stackghost
