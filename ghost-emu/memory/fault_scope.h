#pragma once

#include <csetjmp>
#include <csignal>
#include <cstdint>

namespace chaperone::ghost {

// The host's page tables guard the guest's pages. While a scope lives, a fault of this thread in
// its range comes back to `landing`, which the owner sets with sigsetjmp(landing, 0). Nothing that
// has a destructor may stand between the two.
class FaultScope {
 public:
  FaultScope(const char* base, std::uint64_t size);
  FaultScope(const FaultScope&) = delete;
  FaultScope(FaultScope&&) = delete;
  FaultScope& operator=(const FaultScope&) = delete;
  FaultScope& operator=(FaultScope&&) = delete;
  ~FaultScope();

  // For the handler of SIGSEGV and SIGBUS. Returns only if the fault is not the guest's.
  static void land(const siginfo_t& fault);

  [[nodiscard]] int signal() const { return signal_; }
  [[nodiscard]] std::uint64_t address() const { return address_; }

  sigjmp_buf landing;

 private:
  std::uintptr_t base_;
  std::uint64_t size_;
  FaultScope* outer_;
  volatile int signal_ = 0;
  volatile std::uint64_t address_ = 0;
};

}  // namespace chaperone::ghost
