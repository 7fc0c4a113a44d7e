#pragma once

#include <simdjson.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chaperone/call_table.h"

namespace chaperone::report {

using Microseconds = std::int64_t;
using Json = simdjson::simdjson_result<simdjson::dom::element>;

// One event of a log. Its views are valid until the next is read.
struct Entry {
  Microseconds time = 0;  // since 1970; of a call, that of its end
  int pid = 0;
  int tid = 0;
  std::string exe;
  std::string_view action;
  std::string_view syscall;
  const CallInfo* call = nullptr;  // null if it is about no call, or none that we know
  std::string path;
  std::optional<std::int64_t> result;
  std::string_view error;
  std::optional<Microseconds> duration;
  bool isWaiting = false;
  std::string_view line;
  Json whole;
  Json args;

  // Throws Error, with what the event lacks.
  static Entry of(simdjson::dom::element event);

  [[nodiscard]] bool isCall() const { return !syscall.empty() && action == "allow"; }
  [[nodiscard]] bool isRefusal() const { return action == "deny" || action == "kill"; }
  [[nodiscard]] bool has(Effect effects) const { return call != nullptr && call->has(effects); }
  [[nodiscard]] Microseconds start() const { return time - duration.value_or(0); }

  // The socket address that the call names, if any.
  [[nodiscard]] std::string address() const;

  // What it works on: a file, an address, or what its descriptor is open on.
  [[nodiscard]] std::string subject() const;

  // The call's name and subject.
  [[nodiscard]] std::string callText() const;
};

// A member's exact bytes, from KEY_hex where it is not UTF-8. Empty unless it is a string.
std::string textAt(const Json& object, std::string_view key);
std::string fromHex(std::string_view digits);

std::optional<std::int64_t> numberAt(const Json& object, std::string_view key);

}  // namespace chaperone::report
