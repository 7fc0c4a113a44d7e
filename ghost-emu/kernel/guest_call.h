#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "ghost-emu/kernel/guest_process.h"

namespace chaperone::ghost {

// A value, or minus the host's errno, or one of these.
using Result = std::int64_t;
inline constexpr Result kNotStarted = -512;  // a signal came first; the call runs after its handler
inline constexpr Result kRegistersSet = -513;

// Thrown to fail the call.
struct CallError {
  int code;
};

// What a signal does to a call that sleeps.
enum class Sleep : std::uint8_t { Never, Restarts, Fails };

// One system call of the guest. No guest number becomes a host pointer except through buffer().
// A member that reads or writes the guest's memory throws CallError.
class GuestCall {
 public:
  using Arguments = std::array<std::uint64_t, 6>;

  GuestCall(GuestThread& caller, const Arguments& values, bool hasWideTime)
      : thread(&caller),
        process(caller.process),
        memory(caller.cpu.memory),
        arguments(values),
        timeSize(hasWideTime ? 8 : memory->wordSize()) {}

  [[nodiscard]] bool is64() const { return memory->is64(); }
  [[nodiscard]] std::size_t wordSize() const { return memory->wordSize(); }

  // The arguments, in their order.
  std::uint64_t nextWord() { return arguments.at(next_++); }
  void rewind() { next_ = 0; }
  int nextInt() { return static_cast<int>(nextWord()); }
  std::int64_t nextLong() { return signExtend(nextWord(), wordSize() * 8); }
  std::int64_t nextWide();  // two registers in a 32-bit program
  int nextDescriptor() { return directory_ = descriptor(nextInt()); }
  std::string nextString() { return string(nextWord()); }
  std::string nextPath(bool followsLink = true) { return hostPath(nextString(), followsLink); }

  // For a file to read, which the sysroot may have. The descriptor before it is its directory.
  [[nodiscard]] std::string hostPath(const std::string& path, bool followsLink) const;

  // The emulator's own descriptors do not exist for the guest.
  [[nodiscard]] int descriptor(int fd) const;

  // Null stays null. The host's kernel checks that the range is mapped.
  [[nodiscard]] void* buffer(std::uint64_t address, std::uint64_t length) const;

  [[nodiscard]] std::string string(std::uint64_t address, std::size_t limit = 4096,
                                   int tooLong = ENAMETOOLONG) const;
  [[nodiscard]] Packed read(std::uint64_t address, std::size_t length) const;
  void write(std::uint64_t address, std::string_view bytes) const;
  [[nodiscard]] Packed packed() const { return Packed(wordSize()); }

  // Converts a structure whose members are listed in `layout`: h, w and q have 2, 4 and 8 bytes;
  // l and L are a signed and an unsigned long; t and n are seconds and nanoseconds; u is
  // microseconds, which on SPARC are an int.
  void import(std::string_view layout, std::uint64_t from, void* into) const;
  [[nodiscard]] Packed pack(std::string_view layout, const void* from) const;
  void deliver(std::string_view layout, const void* from, std::uint64_t into) const;

  // Null for a null address.
  timespec* importTime(std::uint64_t address, timespec& into) const;
  [[nodiscard]] SignalSet importSignals(std::uint64_t address) const;

  // An array of longs that is used as a set of bits; `size` bytes are a whole number of them.
  [[nodiscard]] std::string importBits(std::uint64_t address, std::size_t size) const;
  void deliverBits(std::string bits, std::uint64_t address) const;

  template <class... Values>
  Result host(long number, Values... values) {
    return hostCall(number, {toRegister(values)...});
  }
  Result hostCall(long number, const Arguments& values);

  // For a call that replaces the signal mask while it sleeps. Returns the mask for the host.
  const SignalSet* sleepWithMask(std::uint64_t address, std::uint64_t size);

  GuestThread* thread;
  GuestProcess* process;
  AddressSpace* memory;
  Arguments arguments;
  std::size_t timeSize;
  Sleep sleep = Sleep::Never;

 private:
  template <class Value>
  static std::uint64_t toRegister(Value value) {
    if constexpr (std::is_pointer_v<Value> || std::is_null_pointer_v<Value>) {
      return reinterpret_cast<std::uint64_t>(value);
    } else {
      return static_cast<std::uint64_t>(value);
    }
  }

  [[nodiscard]] std::size_t guestSize(char member) const;

  std::size_t next_ = 0;
  int directory_ = AT_FDCWD;
  std::optional<SignalSet> sleepMask_;
  SignalSet hostSleepMask_ = 0;
};

enum class Abis : std::uint8_t { Both, Only32, Only64 };

// A row of the call table. Either `handler` does the work, or the call is the host's call
// `hostNumber` once its arguments are converted as `signature` says (see plain_calls.cc).
struct CallRow {
  int number;
  Result (*handler)(GuestCall&);
  Sleep sleep = Sleep::Never;
  Abis abis = Abis::Both;
  int hostNumber = 0;
  const char* signature = nullptr;
};

std::span<const CallRow> plainCalls();
std::span<const CallRow> fileCalls();
std::span<const CallRow> statusCalls();
std::span<const CallRow> controlCalls();
std::span<const CallRow> waitingCalls();
std::span<const CallRow> memoryCalls();
std::span<const CallRow> processCalls();
std::span<const CallRow> execCalls();
std::span<const CallRow> propertyCalls();
std::span<const CallRow> signalCalls();
std::span<const CallRow> socketCalls();
std::span<const CallRow> futexCalls();
std::span<const CallRow> ipcCalls();

Result performPlainCall(GuestCall& call, long hostNumber, std::string_view signature);

// For the calls that, unlike open(2), refuse a flag that they do not know.
int checkedOpenFlags(std::uint64_t guest);

// The guest's iovec array as the host's, in 16 bytes for each element.
std::string importVector(const GuestCall& call, std::uint64_t address, std::uint64_t count);

inline constexpr std::string_view kUsageLayout = "lulullllllllllllll";

}  // namespace chaperone::ghost
