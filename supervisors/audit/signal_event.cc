#include "signal_event.h"

#include <array>
#include <charconv>
#include <csignal>
#include <map>

#include "chaperone/constants.h"

namespace audit {
namespace {

using namespace chaperone;

// Empty if it has none.
std::string nameOfCode(const Signal& signal) {
  const std::map<int, std::string_view> sets{{SIGSEGV, "segv_code"},
                                             {SIGBUS, "bus_code"},
                                             {SIGILL, "ill_code"},
                                             {SIGFPE, "fpe_code"},
                                             {SIGCHLD, "child_code"}};
  const bool isOwn = signal.code > 0 && signal.code != SI_KERNEL && sets.contains(signal.number);
  for (const Constant& code :
       findConstantSet(isOwn ? sets.at(signal.number) : "signal_code")->members) {
    if (code.value == signal.code) {
      return std::string(code.name);
    }
  }
  return {};
}

}  // namespace

Event eventFor(const Signal& signal) {
  constexpr int kHex = 16;
  Event event{.message = "received " + signalName(signal.number),
              .details = {{"signal", symbolValue(signalName(signal.number))},
                          {"code", signedValue(signal.code)}}};
  const std::string code = nameOfCode(signal);
  if (!code.empty()) {
    event.details.push_back({"code_name", symbolValue(code)});
  }
  if (signal.sender != 0) {
    event.message += " from process " + std::to_string(signal.sender);
    event.details.push_back({"sender", signedValue(signal.sender)});
  }
  if (signal.address) {
    std::array<char, kHex> digits{};
    const std::string address =
        "0x" + std::string(digits.data(),
                           std::to_chars(digits.begin(), digits.end(), *signal.address, kHex).ptr);
    event.message += " at " + address + (code.empty() ? "" : " (" + code + ")");
    event.details.push_back({"address", symbolValue(address)});
  }
  return event;
}

bool isCrash(const Signal& signal) {
  return signal.number == SIGSEGV || signal.number == SIGBUS || signal.number == SIGILL ||
         signal.number == SIGFPE || signal.number == SIGABRT || signal.number == SIGSYS;
}

}  // namespace audit
