#include "runtime/decode/plain_values.h"

#include <fmt/format.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include <bit>
#include <csignal>
#include <string>
#include <utility>

namespace chaperone {
namespace {

// The kernel's; the C library keeps the first few for itself.
constexpr int kFirstRealTimeSignal = 32;
constexpr int kSignals = 64;

}  // namespace

Value objectValue(std::vector<Field> fields) {
  return {.kind = Value::Kind::Object, .fields = std::move(fields)};
}

Value addressValue(std::uint64_t address) { return symbolValue(fmt::format("{:#x}", address)); }

Value modeValue(std::uint64_t mode) { return symbolValue(fmt::format("0{:03o}", mode)); }

Value deviceValue(std::uint64_t device) {
  return symbolValue(fmt::format("{}:{}", major(device), minor(device)));
}

Value namedValue(const ConstantSet& set, std::int64_t number) {
  auto names = nameConstants(set, number);
  return names ? symbolValue(std::move(*names)) : signedValue(number);
}

Value namedValue(std::string_view set, std::int64_t number) {
  return namedValue(*findConstantSet(set), number);
}

Value signalValue(std::int64_t signal) {
  return signal >= kFirstRealTimeSignal && signal <= kSignals
             ? symbolValue(fmt::format("SIGRT_{}", signal - kFirstRealTimeSignal))
             : namedValue("signal", signal);
}

Value signalSetValue(std::uint64_t bits) {
  const bool isInverted = std::popcount(bits) > kSignals * 2 / 3;
  std::string names;
  for (std::uint64_t rest = isInverted ? ~bits : bits; rest != 0; rest &= rest - 1) {
    names += names.empty() ? "" : "|";
    names += signalValue(std::countr_zero(rest) + 1).text;
  }
  if (names.empty()) {
    return symbolValue(isInverted ? "all" : "none");
  }
  return symbolValue(isInverted ? "all but " + names : names);
}

Value waitStatusValue(int status) {
  constexpr int kEventShift = 16;
  constexpr int kCallStopBit = 0x80;
  if (WIFEXITED(status)) {
    return objectValue({{"exit_code", signedValue(WEXITSTATUS(status))}});
  }
  if (WIFCONTINUED(status)) {
    return objectValue({{"continued", booleanValue(true)}});
  }
  if (WIFSTOPPED(status)) {
    Value stop = objectValue({{"stopped", signalValue(WSTOPSIG(status) & ~kCallStopBit)}});
    if (status >> kEventShift != 0) {
      stop.fields.push_back({"ptrace_event", signedValue(status >> kEventShift)});
    }
    return stop;
  }
  return objectValue({{"signal", signalValue(WTERMSIG(status))},
                      {"core_dumped", booleanValue(WCOREDUMP(status) != 0)}});
}

}  // namespace chaperone
