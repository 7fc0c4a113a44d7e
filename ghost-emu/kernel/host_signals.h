#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <optional>

#include "ghost-emu/kernel/numbers.h"

// Guest signals are host signals: the host's kernel routes, blocks and queues them, and carries
// out their default actions. Only those with a guest handler are caught, and those that would dump
// core. All numbers here are the host's.

namespace chaperone::ghost {

struct Cpu;

inline constexpr std::uint64_t kDefaultHandler = 0;
inline constexpr std::uint64_t kIgnoreHandler = 1;

// Call it first. Returns the signals that were ignored.
SignalSet prepareHostSignals();

// Follows the guest's choice of a handler. `childFlags` are SA_NOCLDSTOP and SA_NOCLDWAIT.
void setHostAction(int signal, std::uint64_t guestHandler, int childFlags);

// Returns the mask that was in force.
SignalSet blockHostSignals();

// For a thread that has no inbox to keep a SIGSEGV or SIGBUS that somebody sends. It must not
// touch the guest's memory meanwhile.
SignalSet blockHostSignalsAndFaults();

[[noreturn]] void dieOf(int signal);

// The signals that one thread has caught and not yet given to the guest. A caught signal stays
// blocked in the host until then, so one place for each is enough.
class SignalInbox {
 public:
  explicit SignalInbox(Cpu& cpu) : cpu_(&cpu) {}

  // Binds it to the calling thread.
  void open(SignalSet mask);
  static void close();

  [[nodiscard]] SignalSet mask() const { return mask_; }
  void setMask(SignalSet mask);
  [[nodiscard]] SignalSet caught() const { return caught_; }
  [[nodiscard]] bool hasDeliverable() const { return (caught_ & ~mask_) != 0; }
  void clear() { caught_ = 0; }

  // Call setMask() afterwards.
  std::optional<siginfo_t> take(SignalSet among);

  // Around a host call that may sleep. False if a signal outside `mask` is here already.
  [[nodiscard]] bool beginWait(SignalSet mask);
  void endWait();

  // For the host's handler.
  void receive(const siginfo_t& info, sigset_t& resumedMask);

 private:
  void startReminder();

  Cpu* cpu_;
  SignalSet mask_ = 0;
  std::atomic<SignalSet> caught_ = 0;
  std::atomic<bool> isWaiting_ = false;
  std::atomic<int> reminder_ = -1;
  std::array<siginfo_t, kSignalCount> details_{};
};

// What may be blocked in the host: a guest's fault must always reach us.
SignalSet blockable(SignalSet mask);

}  // namespace chaperone::ghost
