#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {
namespace {

constexpr std::size_t kCallCount = 512;
constexpr unsigned kBothCarries = 0x11;

// A 32-bit program's calls with a 64-bit time_t, and the calls that they otherwise equal.
constexpr std::array<std::pair<int, int>, 16> kWideTimeCalls{{
    {403, 257},
    {404, 256},
    {406, 258},
    {407, 259},
    {408, 263},
    {409, 262},
    {410, 316},
    {411, 315},
    {412, 310},
    {413, 297},
    {414, 298},
    {417, 328},
    {420, 392},
    {421, 105},
    {422, 142},
    {423, 248},
}};

using Table = std::array<const CallRow*, kCallCount>;

Table makeTable(bool is64) {
  Table table{};
  for (const auto family :
       {plainCalls, fileCalls, statusCalls, controlCalls, waitingCalls, memoryCalls, processCalls,
        execCalls, propertyCalls, signalCalls, socketCalls, futexCalls, ipcCalls}) {
    for (const CallRow& row : family()) {
      if (row.abis != (is64 ? Abis::Only32 : Abis::Only64)) {
        table.at(row.number) = &row;
      }
      for (const auto& [wide, plain] : kWideTimeCalls) {
        if (!is64 && plain == row.number) {
          table.at(wide) = &row;
        }
      }
    }
  }
  return table;
}

Result dispatch(GuestThread& thread) try {
  const Cpu& cpu = thread.cpu;
  static const Table kTable = makeTable(cpu.memory->is64());
  const std::uint64_t number = cpu.reg(kG1) & cpu.addressMask;
  const CallRow* row = number < kCallCount ? kTable[number] : nullptr;
  if (row == nullptr) {
    return -ENOSYS;
  }
  GuestCall::Arguments arguments{};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = cpu.reg(kO0 + static_cast<int>(i)) & cpu.addressMask;
  }
  GuestCall call(thread, arguments, number != static_cast<std::uint64_t>(row->number));
  call.sleep = row->sleep;
  const Result result = row->handler != nullptr
                            ? row->handler(call)
                            : performPlainCall(call, row->hostNumber, row->signature);
  return result == -EINTR && call.sleep == Sleep::Restarts && thread.restartsCalls() ? kNotStarted
                                                                                     : result;
} catch (const CallError& error) {
  return -error.code;
}

}  // namespace

bool hasCall(bool is64, std::size_t number) {
  return number < kCallCount && makeTable(is64)[number] != nullptr;
}

void performCall(GuestThread& thread) {
  const Result result = thread.inbox.hasDeliverable() ? kNotStarted : dispatch(thread);
  if (result == kNotStarted || result == kRegistersSet) {
    return;
  }
  Cpu& cpu = thread.cpu;
  const bool failed = result < 0 && result > kNotStarted;
  cpu.reg(kO0) = failed ? guestErrno(static_cast<int>(-result)) : result;
  cpu.codes.setCcr(failed ? cpu.codes.ccr() | kBothCarries : cpu.codes.ccr() & ~kBothCarries);
  cpu.advance();
}

}  // namespace chaperone::ghost
