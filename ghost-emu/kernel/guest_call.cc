#include "ghost-emu/kernel/guest_call.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "ghost-emu/kernel/proc_files.h"

namespace chaperone::ghost {
namespace {

std::size_t hostSize(char member) {
  if (member == 'h' || member == 'w') {
    return member == 'h' ? 2 : 4;
  }
  return 8;
}

std::size_t aligned(std::size_t offset, std::size_t size) {
  return (offset + size - 1) & ~(size - 1);
}

void reverseWords(std::string& bytes, std::size_t wordSize) {
  for (std::size_t at = 0; at + wordSize <= bytes.size(); at += wordSize) {
    std::reverse(&bytes[at], &bytes[at] + wordSize);
  }
}

}  // namespace

std::int64_t GuestCall::nextWide() {
  const std::uint64_t first = nextWord();
  return static_cast<std::int64_t>(is64() ? first : first << 32U | nextWord());
}

std::string GuestCall::hostPath(const std::string& path, bool followsLink) const {
  const std::optional<std::string> program =
      followsLink ? guestExecutable(*process, directory_, path) : std::nullopt;
  return program ? *program : process->sysroot.translate(path);
}

int GuestCall::descriptor(int fd) const {
  if (std::ranges::binary_search(process->options.ownDescriptors, fd)) {
    throw CallError{EBADF};
  }
  return fd;
}

void* GuestCall::buffer(std::uint64_t address, std::uint64_t length) const {
  if (!memory->contains(address, length)) {
    throw CallError{EFAULT};
  }
  return address == 0 ? nullptr : memory->base() + address;
}

std::string GuestCall::string(std::uint64_t address, std::size_t limit, int tooLong) const {
  constexpr std::size_t kStep = 256;  // divides a page, so that no read goes into the next
  std::string text;
  while (text.size() < limit) {
    const std::uint64_t at = address + text.size();
    const Packed part = read(at, kStep - (at % kStep));
    const std::size_t end = part.bytes().find('\0');
    text.append(part.bytes(), 0, end);
    if (end != std::string::npos && text.size() < limit) {
      return text;
    }
  }
  throw CallError{tooLong};
}

Packed GuestCall::read(std::uint64_t address, std::size_t length) const {
  std::string bytes(length, '\0');
  if (!memory->read(address, bytes.data(), length)) {
    throw CallError{EFAULT};
  }
  return Packed(wordSize(), std::move(bytes));
}

void GuestCall::write(std::uint64_t address, std::string_view bytes) const {
  if (!memory->write(address, bytes.data(), bytes.size())) {
    throw CallError{EFAULT};
  }
}

std::size_t GuestCall::guestSize(char member) const {
  if (member == 'l' || member == 'L') {
    return wordSize();
  }
  if (member == 'u') {
    return 4;
  }
  return member == 't' || member == 'n' ? timeSize : hostSize(member);
}

void GuestCall::import(std::string_view layout, std::uint64_t from, void* into) const {
  std::size_t length = 0;
  for (const char member : layout) {
    length = aligned(length, guestSize(member)) + guestSize(member);
  }
  Packed source = read(from, length);
  std::size_t offset = 0;
  for (const char member : layout) {
    std::uint64_t value = source.takeSigned(guestSize(member));
    // The high half of a 32-bit program's wide fraction is padding.
    if (member == 'L' || (member == 'n' && timeSize > wordSize())) {
      value &= memory->wordMask();
    }
    offset = aligned(offset, hostSize(member));
    std::memcpy(static_cast<char*>(into) + offset, &value, hostSize(member));
    offset += hostSize(member);
  }
}

Packed GuestCall::pack(std::string_view layout, const void* from) const {
  Packed result = packed();
  std::size_t offset = 0;
  for (const char member : layout) {
    std::uint64_t value = 0;
    offset = aligned(offset, hostSize(member));
    std::memcpy(&value, static_cast<const char*>(from) + offset, hostSize(member));
    offset += hostSize(member);
    result.put(guestSize(member), value);
  }
  return result;
}

void GuestCall::deliver(std::string_view layout, const void* from, std::uint64_t into) const {
  write(into, pack(layout, from).bytes());
}

timespec* GuestCall::importTime(std::uint64_t address, timespec& into) const {
  if (address == 0) {
    return nullptr;
  }
  import("tn", address, &into);
  return &into;
}

SignalSet GuestCall::importSignals(std::uint64_t address) const {
  Packed set = read(address, sizeof(SignalSet));
  return takeSignalSet(set, wordSize());
}

std::string GuestCall::importBits(std::uint64_t address, std::size_t size) const {
  std::string bits = read(address, size).bytes();
  reverseWords(bits, wordSize());
  return bits;
}

void GuestCall::deliverBits(std::string bits, std::uint64_t address) const {
  reverseWords(bits, wordSize());
  write(address, bits);
}

const SignalSet* GuestCall::sleepWithMask(std::uint64_t address, std::uint64_t size) {
  if (address == 0) {
    return nullptr;
  }
  if (size != sizeof(SignalSet)) {
    throw CallError{EINVAL};
  }
  sleepMask_ = importSignals(address);
  hostSleepMask_ = blockable(*sleepMask_);
  return &hostSleepMask_;
}

Result GuestCall::hostCall(long number, const Arguments& values) {
  SignalInbox& inbox = thread->inbox;
  Result result = -EINTR;
  if (sleep == Sleep::Never || inbox.beginWait(sleepMask_.value_or(inbox.mask()))) {
    result = ::syscall(number, values[0], values[1], values[2], values[3], values[4], values[5]);
    result = result == -1 ? -errno : result;
    inbox.endWait();
  } else if (inbox.hasDeliverable()) {
    return kNotStarted;
  }
  if (result == -EINTR) {
    thread->waitMask = sleepMask_;
  }
  return result;
}

int checkedOpenFlags(std::uint64_t guest) {
  const auto flags = static_cast<std::uint32_t>(guest);
  if (!areOpenFlags(flags)) {
    throw CallError{EINVAL};
  }
  return hostOpenFlags(flags);
}

}  // namespace chaperone::ghost
