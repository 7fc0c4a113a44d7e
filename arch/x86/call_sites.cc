#include "arch/linux/abi/call_sites.h"

#include <sys/reg.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "arch/x86/stub/landmarks.h"

asm(".pushsection .rodata\n"
    "kStubStart: .incbin \"" CHAPERONE_STUB_FILE
    "\"\n"
    "kStubEnd:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char kStubStart[];
extern "C" [[gnu::visibility("hidden")]] const char kStubEnd[];

namespace chaperone {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kCall = "\x0f\x05";
constexpr std::size_t kJumpSize = 5;
constexpr std::size_t kShortJumpSize = 2;
constexpr std::size_t kLongestLead = 21;

stub::Landmarks landmarks() {
  stub::Landmarks marks{};
  std::memcpy(&marks, kStubStart, sizeof marks);
  return marks;
}

template <class T>
std::string bytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// An instruction at `place` that ends in its distance to `target`.
std::string relative(std::string_view opcode, std::uint64_t place, std::uint64_t target) {
  return std::string(opcode) + bytesOf(static_cast<std::int32_t>(
                                   target - (place + opcode.size() + sizeof(std::int32_t))));
}

bool isPrefix(char byte) { return (byte & 0xf0) == 0x40; }

// Whether these are only moves of registers and constants, which mean the same at any address.
bool isPlainMoves(std::string_view code) {
  while (!code.empty()) {
    code.remove_prefix(code.size() > 1 && isPrefix(code[0]) && (code[1] & 0xf8) != 0xb8 ? 1 : 0);
    const bool isOfRegisters =
        code.size() >= 2 && (code[0] == '\x89' || code[0] == '\x31') && (code[1] & 0xc0) == 0xc0;
    const bool isOfConstant = code.size() >= kJumpSize && (code[0] & 0xf8) == 0xb8;
    if (!isOfRegisters && !isOfConstant) {
      return false;
    }
    code.remove_prefix(isOfRegisters ? 2 : kJumpSize);
  }
  return true;
}

// How far before the call there starts an instruction that a jump can replace exactly.
std::optional<std::size_t> findLongLead(std::string_view before, int number) {
  // Of functions that take the number as an argument: `mov 8(%rsp), %r9` in syscall(2), and `mov
  // N(%rsp), %rax` and `mov %r11, 8(%rsp)` in the cancellable calls of glibc and of musl.
  constexpr std::array kStackMoves{"\x4c\x8b\x4c\x24\x08"sv, "\x48\x8b\x44\x24"sv,
                                   "\x4c\x89\x5c\x24\x08"sv};
  const std::string ofNumber = "\xb8" + bytesOf(number);  // mov $number, %eax
  for (std::size_t lead = kJumpSize; lead <= kLongestLead; ++lead) {
    const std::string_view code = before.substr(before.size() - lead);
    // After 0x41, that would be a move to r8d.
    const bool isKnown =
        (code.starts_with(ofNumber) && before[before.size() - lead - 1] != '\x41') ||
        std::ranges::any_of(kStackMoves,
                            [&](std::string_view move) { return code.starts_with(move); });
    if (isKnown && isPlainMoves(code.substr(kJumpSize))) {
      return lead;
    }
  }
  return std::nullopt;
}

// read(2) has the number 0, and `xor %eax, %eax` leaves room only for a short jump. glibc goes on
// with `cmp $-4096, %rax; ja; ret` and padding. This is how far after the call that starts.
std::optional<std::size_t> findPadding(std::string_view before, std::string_view after) {
  constexpr std::string_view kCheck = "\x0f\x05\x48\x3d\x00\xf0\xff\xff\x77"sv;
  constexpr std::array kLongNops{"\x0f\x1f\x44\x00\x00"sv, "\x66\x0f\x1f\x44\x00\x00"sv,
                                 "\x0f\x1f\x80\x00\x00"sv, "\x0f\x1f\x84\x00\x00"sv,
                                 "\x66\x0f\x1f\x84\x00"sv, "\x66\x2e\x0f\x1f\x84"sv};
  constexpr std::size_t kPadding = kCheck.size() + 2;
  const bool fits = before.ends_with("\x31\xc0") && !isPrefix(before[before.size() - 3]) &&
                    after.starts_with(kCheck) && after[kPadding - 1] == '\xc3' &&
                    std::ranges::any_of(kLongNops, [&](std::string_view nop) {
                      return after.substr(kPadding).starts_with(nop);
                    });
  return fits ? std::optional(kPadding) : std::nullopt;
}

}  // namespace

std::string_view stubCode() { return {+kStubStart, +kStubEnd}; }

std::optional<Detour> planDetour(std::string_view code, std::uint64_t site, int number,
                                 std::uint64_t trampoline) {
  const std::string_view before = code.substr(0, kCodeAroundSite);
  const std::string_view after = code.substr(kCodeAroundSite);
  const std::optional<std::size_t> padding =
      number == 0 ? findPadding(before, after) : std::nullopt;
  const std::optional<std::size_t> lead = padding ? kShortJumpSize : findLongLead(before, number);
  if (!after.starts_with(kCall) || !lead) {
    return std::nullopt;
  }

  Detour detour{.site = site, .start = site - *lead, .trampoline = trampoline};
  const auto edit = [&](std::uint64_t address, const std::string& bytes) {
    detour.edits.push_back(
        {address, std::string(code.substr(kCodeAroundSite + address - site, bytes.size())), bytes});
  };
  const std::uint64_t jump = padding ? site + *padding : detour.start;
  edit(jump, relative("\xe9", jump, trampoline));
  if (padding) {
    edit(detour.start, {'\xeb', static_cast<char>(*padding)});
  }
  // The program may drop our copy of a page, and must then lose all of the detour or nothing.
  if (detour.start / stub::kPage != (jump + kJumpSize - 1) / stub::kPage) {
    return std::nullopt;
  }

  std::string& out = detour.trampolineCode;
  out = before.substr(before.size() - *lead);
  out += relative("\x4c\x8d\x1d", trampoline + out.size(), site);       // lea site, %r11
  out += "\x48\xb9" + bytesOf(stub::kCodeAddress + landmarks().entry);  // mov $entry, %rcx
  out += "\xff\xe1";                                                    // jmp *%rcx
  return detour;
}

void leaveTrampoline(Registers& registers, const Detour& detour) {
  std::uint64_t& place = registers.words()[RIP];
  place = std::min(detour.start + (place - detour.trampoline), detour.site);
}

StubExit leaveStub(Registers& registers, const stub::Ring* ring, bool isAtEntry) {
  const stub::Landmarks marks = landmarks();
  const std::span<std::uint64_t> words = registers.words();
  const std::uint64_t offset = words[RIP] - stub::kCodeAddress;
  if (offset < marks.saved || ring == nullptr) {
    words[RIP] = words[R11];
    if (offset >= marks.onOwnStack && ring != nullptr) {
      words[RSP] = ring->registers[RSP];
    }
    return {};
  }

  // Where the kernel has rewound a call, the thread is before `afterCall` with no call number.
  const bool isInCall = offset == marks.afterCall && registers.callNumber() >= 0;
  const bool hasResultInRax = offset >= marks.afterCall && offset < marks.staged;
  const StubExit exit{.hasRun = hasResultInRax ? !isAtEntry : ring->stage == stub::Stage::Returned,
                      .result = hasResultInRax ? registers.result() : ring->result};
  for (const int index :
       {R15, R14, R13, R12, RBP, RBX, R10, R9, R8, RDX, RSI, RDI, RIP, EFLAGS, RSP}) {
    words[index] = ring->registers.at(index);
  }
  if (exit.hasRun || isInCall) {
    words[RIP] += kCall.size();
    words[RCX] = words[RIP];
    words[R11] = words[EFLAGS];
  }
  if (!isInCall) {
    words[RAX] = exit.hasRun ? static_cast<std::uint64_t>(exit.result) : ring->registers[RAX];
    registers.setCallNumber(-1);
  }
  return exit;
}

}  // namespace chaperone
