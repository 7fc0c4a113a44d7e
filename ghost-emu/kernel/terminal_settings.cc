#include "ghost-emu/kernel/terminal_settings.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>

#include <algorithm>

namespace chaperone::ghost {
namespace {

// One of the guest's three structures. Three requests set it: at once, after draining, and after
// flushing.
struct Form {
  std::uint32_t get;
  std::uint32_t firstSet;
  std::size_t flagSize;
  std::size_t characters;
  std::size_t size;
  bool hasSpeeds;
};

constexpr Form kForms[] = {
    {0x40125401, 0x80125402, 2, 8, 18, false},   // termio
    {0x40245408, 0x80245409, 4, 16, 36, false},  // termios
    {0x402c540c, 0x802c540d, 4, 16, 44, true},   // termios2
};
constexpr std::size_t kSpeedsOffset = 36;
constexpr tcflag_t kGuestFlushOutput = 0x2000;

// What the codes after BOTHER stand for. Those before it are the same on both sides.
using Speeds = std::array<speed_t, 15>;
constexpr Speeds kGuestSpeeds{57600,  115200, 230400, 460800,  76800,   153600,  307200, 614400,
                              921600, 500000, 576000, 1000000, 1152000, 1500000, 2000000};
constexpr Speeds kHostSpeeds{57600,   115200,  230400,  460800,  500000,  576000,  921600, 1000000,
                             1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};

// A speed for which the other side has no code goes by its number.
void recodeSpeeds(termios2& settings, const Speeds& from, const Speeds& to) {
  for (const unsigned shift : {0, IBSHIFT}) {
    const tcflag_t code = (settings.c_cflag >> shift) & CBAUD;
    if (code <= BOTHER) {
      continue;
    }
    const speed_t speed = from[code - BOTHER - 1];
    const auto* found = std::ranges::find(to, speed);
    const auto other =
        static_cast<tcflag_t>(BOTHER + (found == to.end() ? 0 : found - to.begin() + 1));
    settings.c_cflag ^= (code ^ other) << shift;
    (shift == 0 ? settings.c_ospeed : settings.c_ispeed) = speed;
  }
}

void moveFlag(tcflag_t& flags, tcflag_t from, tcflag_t to) {
  flags = (flags & ~(from | to)) | ((flags & from) != 0 ? to : 0);
}

std::array<tcflag_t*, 4> flagsOf(termios2& settings) {
  return {&settings.c_iflag, &settings.c_oflag, &settings.c_cflag, &settings.c_lflag};
}

// The host's index of each of the guest's control characters; it has no VDSUSP.
std::array<int, 16> controlCharacters(const termios2& settings) {
  const bool isCanonical = (settings.c_lflag & ICANON) != 0;
  return {VINTR,
          VQUIT,
          VERASE,
          VKILL,
          isCanonical ? VEOF : VMIN,
          isCanonical ? VEOL : VTIME,
          VEOL2,
          VSWTC,
          VSTART,
          VSTOP,
          VSUSP,
          -1,
          VREPRINT,
          VDISCARD,
          VWERASE,
          VLNEXT};
}

Packed pack(const GuestCall& call, const Form& form, termios2 settings) {
  Packed out = call.packed();
  for (const tcflag_t* flags : flagsOf(settings)) {
    out.put(form.flagSize, *flags);
  }
  out.put(1, settings.c_line);
  const std::array<int, 16> indices = controlCharacters(settings);
  for (const int index : std::span(indices).first(form.characters)) {
    out.put(1, index < 0 ? 0 : settings.c_cc[index]);
  }
  if (form.hasSpeeds) {
    out.at(kSpeedsOffset).put(4, settings.c_ispeed).put(4, settings.c_ospeed);
  }
  return out.at(form.size);
}

// What the form has no place for stays as it is.
void unpack(Packed in, const Form& form, termios2& settings) {
  for (tcflag_t* flags : flagsOf(settings)) {
    *flags = (form.flagSize == 2 ? *flags & ~0xffffU : 0) |
             static_cast<tcflag_t>(in.take(form.flagSize));
  }
  settings.c_line = static_cast<cc_t>(in.take(1));
  const std::array<int, 16> indices = controlCharacters(settings);
  for (const int index : std::span(indices).first(form.characters)) {
    const auto character = static_cast<cc_t>(in.take(1));
    if (index >= 0) {
      settings.c_cc[index] = character;
    }
  }
  if (form.hasSpeeds) {
    settings.c_ispeed = static_cast<speed_t>(in.at(kSpeedsOffset).take(4));
    settings.c_ospeed = static_cast<speed_t>(in.take(4));
  }
}

}  // namespace

std::optional<Result> transferTerminalSettings(GuestCall& call, int fd, std::uint32_t request,
                                               std::uint64_t address) {
  const Form* form = std::ranges::find_if(kForms, [&](const Form& known) {
    return request == known.get || request - known.firstSet < 3;
  });
  if (form == std::end(kForms)) {
    return std::nullopt;
  }
  termios2 settings{};
  if (const Result result = call.host(SYS_ioctl, fd, TCGETS2, &settings); result < 0) {
    return result;
  }
  recodeSpeeds(settings, kHostSpeeds, kGuestSpeeds);
  moveFlag(settings.c_lflag, FLUSHO, kGuestFlushOutput);
  if (request == form->get) {
    call.write(address, pack(call, *form, settings).bytes());
    return 0;
  }
  unpack(call.read(address, form->size), *form, settings);
  recodeSpeeds(settings, kGuestSpeeds, kHostSpeeds);
  moveFlag(settings.c_lflag, kGuestFlushOutput, FLUSHO);
  return call.host(SYS_ioctl, fd, TCSETS2 + (request - form->firstSet), &settings);
}

}  // namespace chaperone::ghost
