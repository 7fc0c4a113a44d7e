#include "ghost-emu/memory/fault_scope.h"

#include <utility>

namespace chaperone::ghost {
namespace {

// A signal handler has no other way to find it.
FaultScope*& innermost() {
  thread_local FaultScope* scope = nullptr;
  return scope;
}

}  // namespace

FaultScope::FaultScope(const char* base, std::uint64_t size)
    : base_(reinterpret_cast<std::uintptr_t>(base)),
      size_(size),
      outer_(std::exchange(innermost(), this)) {}

FaultScope::~FaultScope() { innermost() = outer_; }

void FaultScope::land(const siginfo_t& fault) {
  FaultScope* scope = innermost();
  if (scope == nullptr) {
    return;
  }
  const std::uint64_t address = reinterpret_cast<std::uintptr_t>(fault.si_addr) - scope->base_;
  if (address < scope->size_) {
    scope->signal_ = fault.si_signo;
    scope->address_ = address;
    siglongjmp(scope->landing, 1);
  }
}

}  // namespace chaperone::ghost
