// The SPARC processor, with no kernel behind it: a trap, system calls included, is skipped.
//
// The first word of the input chooses the word size, the number of windows and %asi. The rest is
// the code, and also the data that the registers start with or point at.

#include <sys/time.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <cstring>

#include "ghost-emu/cpu/cpu.h"
#include "tests/fuzz/fuzz_input.h"
#include "tests/fuzz/guest_faults.h"

namespace {

using namespace chaperone;
using namespace ghost;

constexpr std::size_t kHeaderSize = 4;
constexpr std::uint64_t kCode = 0x10000;
constexpr std::uint64_t kData = 0x20000;
constexpr int kMostTraps = 32;

// Ends an endless loop, by the interruption that a signal would cause.
class Watchdog {
 public:
  explicit Watchdog(Cpu& cpu) {
    watched() = &cpu;
    std::signal(SIGVTALRM, [](int /*signal*/) { watched().load()->interrupt(); });
    const itimerval soon{.it_value = {.tv_usec = 1000}};
    ::setitimer(ITIMER_VIRTUAL, &soon, nullptr);
  }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() { std::signal(SIGVTALRM, SIG_IGN); }

 private:
  static std::atomic<Cpu*>& watched() {
    static std::atomic<Cpu*> cpu;
    return cpu;
  }
};

void place(AddressSpace& memory, std::uint64_t address, std::string_view bytes, int protection) {
  memory.map({address, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS});
  fuzz::require(memory.write(address, bytes.data(), bytes.size()), "the input can be placed");
  memory.protect(address, kPageSize, protection);
}

void setRegisters(const Cpu& cpu, std::string_view bytes) {
  const std::uint64_t end = cpu.memory->size();
  const std::array<std::uint64_t, 12> edges{
      1,     UINT64_MAX, std::uint64_t{1} << 63, 1U << 31, UINT32_MAX, kCode,
      kData, kData + 64, kData + kPageSize - 8,  end - 8,  end - 64,   end};
  for (std::size_t number = 1; number <= kI7; ++number) {
    std::uint64_t value = edges[number % edges.size()];
    if (number >= 2 * edges.size() && bytes.size() >= number * sizeof(value)) {
      std::memcpy(&value, &bytes[bytes.size() - (number * sizeof(value))], sizeof(value));
    }
    cpu.reg(static_cast<int>(number)) = value;
  }
  cpu.reg(kSp) = kData + (kPageSize / 2) - (cpu.memory->is64() ? kStackBias64 : 0);
  cpu.reg(kFp) = cpu.reg(kSp) + 256;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size <= kHeaderSize || size > kPageSize) {
    return -1;
  }
  fuzz::catchGuestFaults();
  const std::string_view bytes = fuzz::asText(data, size).substr(kHeaderSize);
  // Reserving one takes ASan longer than a run. place() replaces all that a run can change.
  static AddressSpace narrow(false);
  static AddressSpace wide(true);
  AddressSpace& memory = (data[0] & 1U) != 0 ? wide : narrow;
  place(memory, kCode, bytes, PROT_READ | PROT_EXEC | ((data[0] & 2U) != 0 ? PROT_WRITE : 0));
  place(memory, kData, bytes, PROT_READ | PROT_WRITE);
  place(memory, memory.size() - kPageSize, bytes, PROT_READ | PROT_WRITE | PROT_EXEC);

  constexpr unsigned kChoices = WindowFile::kMaxWindows - WindowFile::kMinWindows + 1;
  Cpu cpu(memory, WindowFile::kMinWindows + (data[1] % kChoices), 0);
  cpu.asi = data[2];
  cpu.fpu.setFsr(0);
  setRegisters(cpu, bytes);
  cpu.jumpTo(kCode);

  const Watchdog watchdog(cpu);
  for (int traps = 0; traps < kMostTraps; ++traps) {
    const Trap trap = cpu.run();
    fuzz::require(cpu.reg(0) == 0, "%g0 stays zero");
    fuzz::require(cpu.pc % 4 == 0 && cpu.npc % 4 == 0, "the program counters stay aligned");
    if (trap.kind == Trap::Kind::Interrupt || cpu.pc - kCode >= bytes.size()) {
      break;
    }
    // What the kernel does to the windows for a signal's handler.
    if (trap.kind == Trap::Kind::Software && cpu.windows.flushAll(cpu.pc)) {
      static_cast<void>(cpu.windows.reload(cpu.pc));
    }
    cpu.advance();
  }
  std::fesetenv(FE_DFL_ENV);
  return 0;
}
