#pragma once

// The overflow and underflow handlers, apart from window_file.h since few files need a Supervisor.

#include "chaperone/supervisor.h"
#include "ghost-emu/cpu/window_file.h"

namespace chaperone::ghost {

template <class Word>
[[gnu::always_inline]] inline Word* WindowFile::locate(std::uint64_t stackPointer) {
  const U64 address = sizeof(Word) == 8 ? stackPointer + kStackBias64 : stackPointer & UINT32_MAX;
  if ((address & (~(kSpaceSize64 - 1) | (sizeof(Word) - 1))) != 0) {
    raiseTrap(address % sizeof(Word) != 0 ? Trap::Kind::Unaligned : Trap::Kind::PageFault, address);
  }
  address_ = Address{address};
  return reinterpret_cast<Word*>(base_ + address);
}

template <class Word>
[[gnu::always_inline]] inline void WindowFile::prepareSave() {
  if (isAtBottom()) [[unlikely]] {
    recentre();
    if (resident_ < capacity_) {
      return;
    }
  }
  const std::uint64_t* oldest = current_ + (static_cast<std::size_t>(resident_ - 1) * kWindowSize);
  volatile Word* saved = locate<Word>(oldest[kSp]);
#pragma GCC unroll 16
  for (int i = 0; i < kLinkIndex; ++i) {
    saved[i] = bigEndian(static_cast<Word>(oldest[kL0 + i]));
  }
  auto framePointer = static_cast<Word>(oldest[kFp]);
  auto returnAddress = static_cast<Word>(oldest[kI7]);
  if (observer_ != nullptr) {
    framePointer_ = framePointer;
    returnAddress_ = returnAddress;
    programCounter_ = oldest[kO7];
    observer_->onWindowSpill(*this);
    framePointer = static_cast<Word>(framePointer_);
    returnAddress = static_cast<Word>(returnAddress_);
  }
  saved[kLinkIndex] = bigEndian(framePointer);
  saved[kLinkIndex + 1] = bigEndian(returnAddress);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  --resident_;
  ++depth_;
  ++counts_.spills;
}

template <class Word>
[[gnu::always_inline]] inline void WindowFile::prepareRestore(std::uint64_t resumeAt) {
  if (isAtTop()) [[unlikely]] {
    recentre();
  }
  std::uint64_t* caller = current_ + kWindowSize;
  volatile Word* saved = locate<Word>(caller[kSp]);
#pragma GCC unroll 16
  for (int i = 0; i < kLinkIndex; ++i) {
    caller[kL0 + i] = bigEndian<Word>(saved[i]);
  }
  auto framePointer = bigEndian<Word>(saved[kLinkIndex]);
  auto returnAddress = bigEndian<Word>(saved[kLinkIndex + 1]);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  const bool wasSpilled = depth_ > 0;
  if (wasSpilled) [[likely]] {
    --depth_;
  }
  if (observer_ != nullptr) {
    framePointer_ = framePointer;
    returnAddress_ = returnAddress;
    programCounter_ = caller[kO7];
    if (wasSpilled) [[likely]] {
      observer_->onWindowFill(*this);
    } else {
      announceUnspilled(resumeAt);
    }
    framePointer = static_cast<Word>(framePointer_);
    returnAddress = static_cast<Word>(returnAddress_);
    // After alloca(), the 32-bit longjmp() fills from the place that the frame had at setjmp().
    if (sizeof(Word) == 4 && wasSpilled) {
      saved[kLinkIndex] = bigEndian(framePointer);
      saved[kLinkIndex + 1] = bigEndian(returnAddress);
    }
  }
  caller[kFp] = framePointer;
  caller[kI7] = returnAddress;
  ++resident_;
  ++counts_.fills;
}

}  // namespace chaperone::ghost
