#pragma once

#include <cstddef>
#include <utility>

#include "chaperone/call.h"
#include "chaperone/plugin.h"

// Connects a call to its NAME_entry or NAME_exit. Only the generated SupIfc uses this.

namespace chaperone::binding {

template <class Found, class Expected>
inline constexpr bool kSameSignature = false;
template <class Derived, class Base, class... Args, bool kNoexcept>
inline constexpr bool
    kSameSignature<void (Derived::*)(Args...) noexcept(kNoexcept), void (Base::*)(Args...)> = true;

template <class T, bool kIsResult>
T fetch(const Call& call, std::size_t index) {
  if constexpr (kIsResult) {
    return call.result();
  } else {
    return call.arg<T>(index);
  }
}

// Goes through the base's virtual function, which also reaches a private override.
template <bool kAtExit, class Base, class... Args>
void unpack(void (Base::*method)(Args&...), Supervisor& supervisor, const Call& call) {
  const auto invoke = [&](Args... args) { (static_cast<Base&>(supervisor).*method)(args...); };
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    invoke(binding::fetch<Args, (kAtExit && kIndex + 1 == sizeof...(Args))>(call, kIndex)...);
  }(std::index_sequence_for<Args...>{});
}

template <auto kMethod, bool kAtExit>
void run(Supervisor& supervisor, Call& call) {
  binding::unpack<kAtExit>(kMethod, supervisor, call);
}

}  // namespace chaperone::binding

// One statement of SupIfc::collectHandlers<T>(handlers).
#define CHAPERONE_BIND_HANDLER(id, method, atExit)                                            \
  if constexpr (CHAPERONE_OVERRIDES(T, SupIfc, method)) {                                     \
    if constexpr (requires { &T::method; }) {                                                 \
      static_assert(binding::kSameSignature<decltype(&T::method), decltype(&SupIfc::method)>, \
                    #method                                                                   \
                    " has the wrong signature and would never run; see "                      \
                    "docs/system-calls.md, and mark it `override`");                          \
    }                                                                                         \
    handlers.push_back({Sys::id, atExit, &binding::run<&SupIfc::method, atExit>});            \
  }
