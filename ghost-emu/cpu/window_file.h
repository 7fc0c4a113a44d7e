#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "chaperone/window_frame.h"
#include "ghost-emu/cpu/instruction.h"
#include "ghost-emu/cpu/trap.h"
#include "ghost-emu/memory/address_space.h"
#include "ghost-emu/memory/byte_order.h"

namespace chaperone {
class Supervisor;
}

namespace chaperone::ghost {

inline constexpr std::uint64_t kStackBias64 = 2047;

struct WindowCounts {
  std::uint64_t spills = 0;
  std::uint64_t fills = 0;
  std::uint64_t flushes = 0;
};

// The integer registers of one thread, and the overflow and underflow handlers of its kernel.
//
// The windows overlap in one array, so that the visible registers are registers()[0] to [31]. A
// save moves that pointer down by 16 and carries only the globals along. Index -1 takes writes to
// %g0. The inline members fault as the guest would, and change nothing before that.
class WindowFile final : public WindowFrame {
 public:
  static constexpr unsigned kMinWindows = 3;
  static constexpr unsigned kMaxWindows = 32;
  static constexpr int kWindowSize = 16;

  WindowFile(AddressSpace& memory, unsigned windows, std::size_t thread);

  [[nodiscard]] std::uint64_t* registers() const { return current_; }
  [[nodiscard]] const WindowCounts& counts() const { return counts_; }
  void resetCounts() { counts_ = {}; }

  // Who gets the window events; null for nobody.
  void setObserver(Supervisor* observer) { observer_ = observer; }

  // Whether the next save or restore needs a call of prepareSave() or prepareRestore() first.
  [[nodiscard]] bool overflows() const { return resident_ == capacity_ || isAtBottom(); }
  [[nodiscard]] bool underflows() const { return resident_ == 1; }

  // Defined in window_traps.h. `resumeAt` is the instruction that follows the restore.
  template <class Word>
  void prepareSave();
  template <class Word>
  void prepareRestore(std::uint64_t resumeAt);

  [[gnu::always_inline]] std::uint64_t* save(const std::uint64_t* from) {
    ++resident_;
    return slide(from, -kWindowSize);
  }
  [[gnu::always_inline]] std::uint64_t* restore(const std::uint64_t* from) {
    --resident_;
    return slide(from, kWindowSize);
  }

  // Puts every outer frame on the stack for the program to read, as flushw does; a trap into the
  // kernel writes the running one too. False if one could not be written, and is lost.
  bool flush();
  bool flushAll(std::uint64_t pc);

  // After a flush: takes the running frame from the stack at %sp. False if it cannot be read.
  bool reload(std::uint64_t pc);

  // Changes the frame at %sp on the stack, as setcontext's trap does.
  bool relink(std::uint64_t framePointer, std::uint64_t returnAddress, std::uint64_t pc);

  [[nodiscard]] bool isRunning() const override { return isRunning_; }
  [[nodiscard]] Address destination() const override;
  [[nodiscard]] std::uint64_t programCounter() const override { return programCounter_; }
  [[nodiscard]] std::string nameOf(std::uint64_t codeAddress) const override;

 private:
  static constexpr int kSlots = 256 * kWindowSize;
  static constexpr int kLinkIndex = kFp - kL0;  // of the frame pointer, in a saved window

  [[gnu::always_inline]] std::uint64_t* slide(const std::uint64_t* from, int distance) {
    auto* to = const_cast<std::uint64_t*>(from) + distance;
    to[0] = 0;
#pragma GCC unroll 8
    for (int global = 1; global < kO0; ++global) {
      to[global] = from[global];
    }
    return current_ = to;
  }

  [[nodiscard]] bool isAtBottom() const { return current_ < &slots_[2 * kWindowSize]; }
  [[nodiscard]] bool isAtTop() const { return current_ > &slots_[kSlots - (4 * kWindowSize)]; }
  void recentre();

  template <class Word>
  Word* locate(std::uint64_t stackPointer);
  void announceUnspilled(std::uint64_t resumeAt);

  [[nodiscard]] Address frameAt(std::uint64_t stackPointer) const;
  [[nodiscard]] bool readWords(int first, int count, std::uint64_t* into) const;
  [[nodiscard]] bool writeWords(int first, int count, const std::uint64_t* from) const;
  [[nodiscard]] bool readLink();
  [[nodiscard]] bool writeLink() const;
  [[nodiscard]] bool flushLink();
  [[nodiscard]] bool flushWindow(const std::uint64_t* window, std::uint64_t pc);
  void flushSpilled(std::uint64_t stackPointer, std::uint64_t pc);

  std::uint64_t* current_;
  unsigned resident_ = 1;
  unsigned capacity_;
  char* base_;
  Supervisor* observer_ = nullptr;
  std::uint64_t programCounter_ = 0;
  WindowCounts counts_;
  AddressSpace* memory_;
  Address caller_{};  // where the outermost frame that was never spilled came from
  std::uint64_t resumeAt_ = 0;
  bool isRunning_ = false;
  std::array<std::uint64_t, kSlots> slots_{};
};

}  // namespace chaperone::ghost
