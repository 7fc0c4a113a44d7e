#include "ghost-emu/cpu/window_file.h"

#include <cstring>

#include "chaperone/supervisor.h"
#include "ghost-emu/loader/symbols.h"

namespace chaperone::ghost {

// One window belongs to the kernel's trap handlers.
WindowFile::WindowFile(AddressSpace& memory, unsigned windows, std::size_t thread)
    : capacity_(windows - 1), base_(memory.base()), memory_(&memory) {
  current_ = &slots_[kSlots / 2];
  thread_ = thread;
  wordSize_ = memory.wordSize();
  stackBias_ = memory.is64() ? kStackBias64 : 0;
}

void WindowFile::recentre() {
  std::memmove(&slots_[kSlots / 2], current_, sizeof(*current_) * (resident_ + 1) * kWindowSize);
  current_ = &slots_[kSlots / 2];
}

Address WindowFile::frameAt(std::uint64_t stackPointer) const {
  return Address{(stackPointer + stackBias_) & memory_->wordMask()};
}

bool WindowFile::readWords(int first, int count, std::uint64_t* into) const {
  std::array<char, kWindowSize * sizeof(std::uint64_t)> bytes{};
  if (toNumber(address_) % wordSize_ != 0 ||
      !memory_->read(toNumber(address_ + (first * wordSize_)), bytes.data(), count * wordSize_)) {
    return false;
  }
  for (int i = 0; i < count; ++i) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[i * wordSize_], sizeof word);
    into[i] = bigEndian(word) >> (64 - (wordSize_ * 8));
  }
  return true;
}

bool WindowFile::writeWords(int first, int count, const std::uint64_t* from) const {
  std::array<char, kWindowSize * sizeof(std::uint64_t)> bytes{};
  for (int i = 0; i < count; ++i) {
    const std::uint64_t word = bigEndian(from[i] << (64 - (wordSize_ * 8)));
    std::memcpy(&bytes[i * wordSize_], &word, sizeof word);
  }
  return toNumber(address_) % wordSize_ == 0 &&
         memory_->write(toNumber(address_ + (first * wordSize_)), bytes.data(), count * wordSize_);
}

bool WindowFile::readLink() {
  std::array<std::uint64_t, 2> link{};
  const bool isReadable = readWords(kLinkIndex, 2, link.data());
  framePointer_ = link[0];
  returnAddress_ = link[1];
  return isReadable;
}

bool WindowFile::writeLink() const {
  const std::array<std::uint64_t, 2> link{framePointer_, returnAddress_};
  return writeWords(kLinkIndex, 2, link.data());
}

// The stack holds the true values before the hook runs, for other threads' hooks to see.
bool WindowFile::flushLink() {
  const std::uint64_t framePointer = framePointer_ &= memory_->wordMask();
  const std::uint64_t returnAddress = returnAddress_ &= memory_->wordMask();
  if (observer_ != nullptr) {
    observer_->onWindowFlush(*this);
  }
  return (framePointer == framePointer_ && returnAddress == returnAddress_) || writeLink();
}

bool WindowFile::flushWindow(const std::uint64_t* window, std::uint64_t pc) {
  ++counts_.flushes;
  address_ = frameAt(window[kSp]);
  framePointer_ = window[kFp];
  returnAddress_ = window[kI7];
  programCounter_ = pc;
  return writeWords(0, kWindowSize, window + kL0) && flushLink();
}

// What a spill hook made of a frame is not fit for the program to read, so each spilled frame is
// filled and then flushed. This is also what makes spills and fills nest.
void WindowFile::flushSpilled(std::uint64_t stackPointer, std::uint64_t pc) {
  while (observer_ != nullptr && depth_ > 0) {
    --depth_;
    address_ = frameAt(stackPointer);
    programCounter_ = pc;
    if (!readLink()) {
      break;
    }
    observer_->onWindowFill(*this);
    stackPointer = framePointer_;
    pc = returnAddress_;
    if (!writeLink() || !flushLink()) {
      break;
    }
  }
  depth_ = 0;
}

bool WindowFile::flush() {
  bool isComplete = true;
  const std::uint64_t* window = current_;
  for (; resident_ > 1; --resident_) {
    window += kWindowSize;
    isComplete = flushWindow(window, window[kO7]) && isComplete;
  }
  flushSpilled(window[kFp], window[kI7]);
  caller_ = frameAt(current_[kFp]);
  return isComplete;
}

bool WindowFile::flushAll(std::uint64_t pc) {
  isRunning_ = true;
  const bool isWritten = flushWindow(current_, pc);
  isRunning_ = false;
  return flush() && isWritten;
}

void WindowFile::announceUnspilled(std::uint64_t resumeAt) {
  origin_ = address_ == caller_ && resumeAt != 0 ? Origin::Flush : Origin::Jump;
  resumeAt_ = resumeAt;
  observer_->onWindowFill(*this);
  resumeAt_ = 0;
  origin_ = Origin::Spill;
  caller_ = frameAt(framePointer_);
}

bool WindowFile::reload(std::uint64_t pc) {
  address_ = frameAt(current_[kSp]);
  if (!readWords(0, kWindowSize, current_ + kL0)) {
    return false;
  }
  if (observer_ != nullptr) {
    framePointer_ = current_[kFp];
    returnAddress_ = current_[kI7];
    programCounter_ = pc;
    announceUnspilled(0);
    current_[kFp] = framePointer_ & memory_->wordMask();
    current_[kI7] = returnAddress_ & memory_->wordMask();
  }
  return true;
}

bool WindowFile::relink(std::uint64_t framePointer, std::uint64_t returnAddress, std::uint64_t pc) {
  address_ = frameAt(current_[kSp]);
  framePointer_ = framePointer;
  returnAddress_ = returnAddress;
  programCounter_ = pc;
  return writeLink() && flushLink();
}

// GCC ends a function that calls __builtin_eh_return() with `return; add %sp, %g1, %sp`, or for V8
// with `restore; retl; add %sp, %g1, %sp`.
Address WindowFile::destination() const {
  constexpr std::uint32_t kRetl = 0x81c3e008;
  constexpr std::uint32_t kAddG1ToSp = 0x9c038001;
  const auto isAt = [&](std::uint64_t address, std::uint32_t expected) {
    std::uint32_t word = 0;
    return memory_->read(address, &word, sizeof word) && bigEndian(word) == expected;
  };
  const bool moves =
      resumeAt_ != 0 &&
      (isAt(resumeAt_, kAddG1ToSp) || (isAt(resumeAt_, kRetl) && isAt(resumeAt_ + 4, kAddG1ToSp)));
  return moves ? frameAt(current_[kFp] + current_[kG1]) : address_;
}

std::string WindowFile::nameOf(std::uint64_t codeAddress) const {
  return describeCode(*memory_, codeAddress);
}

}  // namespace chaperone::ghost
