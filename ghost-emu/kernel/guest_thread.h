#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

#include "ghost-emu/cpu/cpu.h"
#include "ghost-emu/kernel/host_signals.h"
#include "ghost-emu/memory/packed.h"

namespace chaperone::ghost {

class GuestProcess;

// As the guest gave it, but for the mask, which has the host's numbers.
struct SignalAction {
  static constexpr std::uint64_t kOnStack = 0x1;
  static constexpr std::uint64_t kRestart = 0x2;
  static constexpr std::uint64_t kResetHandler = 0x4;
  static constexpr std::uint64_t kNoChildStop = 0x8;
  static constexpr std::uint64_t kNoDefer = 0x20;
  static constexpr std::uint64_t kNoChildWait = 0x100;
  static constexpr std::uint64_t kWantsInfo = 0x200;

  std::uint64_t handler = kDefaultHandler;
  std::uint64_t flags = 0;
  std::uint64_t restorer = 0;
  SignalSet mask = 0;
};

struct AlternateStack {
  std::uint64_t start = 0;
  std::uint64_t size = 0;

  [[nodiscard]] bool holds(std::uint64_t address) const { return address - start - 1 < size; }
};

// One guest thread, which runs on one of ours.
struct GuestThread {
  GuestThread(GuestProcess& owner, std::size_t number);

  // Returns when the guest ends this thread alone.
  void run();

  // Without the bias.
  [[nodiscard]] std::uint64_t stackAddress() const {
    return (cpu.reg(kSp) + cpu.windows.stackBias()) & cpu.addressMask;
  }

  // A signal that the program cannot block or ignore, since it caused it.
  void force(int signal, int code, std::uint64_t address);

  [[noreturn]] void die(int signal) const;

  // Whether the signal that is due lets a call that it interrupted start again.
  [[nodiscard]] bool restartsCalls() const;

  GuestProcess* process;
  std::size_t index;
  Cpu cpu;
  SignalInbox inbox;
  AlternateStack alternateStack;
  std::optional<SignalSet> waitMask;  // the one under which a call was interrupted
  std::uint64_t clearedAtExit = 0;    // the address of a futex
  std::uint64_t robustList = 0;       // of its head
  std::optional<int> exitCode;

 private:
  void handle(const Trap& trap);
  void handleSoftwareTrap(std::uint64_t number);
  void deliverSignals();
  void startHandler(const siginfo_t& info, const SignalAction& action, SignalSet blocked);
};

// signal_frame.cc: these are false if the guest's memory does not allow it.
[[nodiscard]] bool pushSignalFrame(GuestThread& thread, const siginfo_t& info,
                                   const SignalAction& action);
[[nodiscard]] bool popSignalFrame(GuestThread& thread, bool hasInfo);
[[nodiscard]] bool getContext(GuestThread& thread);
[[nodiscard]] bool setContext(GuestThread& thread);

// The guest's siginfo_t and sigset_t.
Packed packSignalInfo(const siginfo_t& info, std::size_t wordSize);
void putSignalSet(Packed& packed, SignalSet set, std::size_t wordSize);
SignalSet takeSignalSet(Packed& packed, std::size_t wordSize);

// call_table.cc: carries out the call that the registers describe.
void performCall(GuestThread& thread);
bool hasCall(bool is64, std::size_t number);

}  // namespace chaperone::ghost
