#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/call.h"
#include "chaperone/setup.h"
#include "chaperone/supervisor.h"

// What a supervisor library exports. The loader finds the marker in the file before it runs any
// of its code. Raise the number with every change to a public header's layouts or virtual
// functions; the digest follows the call table.
#define CHAPERONE_ABI_MARKER "chaperone-plug-in-abi:"
#ifndef CHAPERONE_ABI
#define CHAPERONE_ABI "8-" CHAPERONE_TABLE_DIGEST
#endif

namespace chaperone {

// Unpacks a call's arguments and runs its NAME_entry or NAME_exit.
struct CallHandler {
  Sys call;
  bool atExit;
  void (*run)(Supervisor&, Call&);
};

struct Plugin {
  std::string_view name;
  std::string_view summary;
  std::span<const Parameter> parameters;
  std::unique_ptr<Supervisor> (*create)() = nullptr;
  std::unique_ptr<Supervisor> (*clone)(const Supervisor&) = nullptr;
  bool anyEntry = false;
  bool anyExit = false;
  bool onArrival = false;
  bool onRelease = false;
  std::vector<CallHandler> handlers;
  bool watchesWindows = false;
  bool watchesSignalsOrTime = false;

  // Whether it has hooks that only the monitor can run.
  [[nodiscard]] bool needsMonitor() const {
    return anyEntry || anyExit || onArrival || !handlers.empty() || watchesSignalsOrTime;
  }
};

// An inherited member's pointer has the base's type. One that cannot be named is a private
// override.
template <class Member, class Base>
inline constexpr bool kIsMemberOf = false;
template <class Function, class Base>
inline constexpr bool kIsMemberOf<Function Base::*, Base> = true;
#define CHAPERONE_OVERRIDES(Class, Base, method) \
  (!requires { requires ::chaperone::kIsMemberOf<decltype(&Class::method), Base>; })

template <class T>
Plugin describeSupervisor(std::string_view name, std::string_view summary) {
  Plugin plugin{.name = name, .summary = summary};
  if constexpr (requires { T::kParameters; }) {
    plugin.parameters = T::kParameters;
  }
  plugin.create = []() -> std::unique_ptr<Supervisor> { return std::make_unique<T>(); };
  plugin.clone = [](const Supervisor& original) -> std::unique_ptr<Supervisor> {
    return std::make_unique<T>(static_cast<const T&>(original));
  };
  plugin.anyEntry = CHAPERONE_OVERRIDES(T, Supervisor, any_entry);
  plugin.anyExit = CHAPERONE_OVERRIDES(T, Supervisor, any_exit);
  plugin.onArrival = CHAPERONE_OVERRIDES(T, Supervisor, onArrival);
  plugin.onRelease = CHAPERONE_OVERRIDES(T, Supervisor, onRelease);
  plugin.watchesWindows = CHAPERONE_OVERRIDES(T, Supervisor, onWindowSpill) ||
                          CHAPERONE_OVERRIDES(T, Supervisor, onWindowFill) ||
                          CHAPERONE_OVERRIDES(T, Supervisor, onWindowFlush);
  plugin.watchesSignalsOrTime =
      CHAPERONE_OVERRIDES(T, Supervisor, onSignal) || CHAPERONE_OVERRIDES(T, Supervisor, onTimer);
  if constexpr (requires { T::template collectHandlers<T>(plugin.handlers); }) {
    T::template collectHandlers<T>(plugin.handlers);
  }
  return plugin;
}

}  // namespace chaperone

// Makes a library a supervisor. Use it once, outside any namespace.
#define CHAPERONE_SUPERVISOR(Class, name, summary)                                         \
  extern "C" CHAPERONE_API const char chaperoneAbi[] = CHAPERONE_ABI_MARKER CHAPERONE_ABI; \
  extern "C" CHAPERONE_API void chaperoneDescribe(::chaperone::Plugin& plugin) {           \
    plugin = ::chaperone::describeSupervisor<Class>(name, summary);                        \
  }
