#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/call_table.h"

namespace chaperone {

// A call's arguments, each extended to 64 bits according to its IntType.
using ArgValues = std::array<std::int64_t, kMaxArgs>;

enum class Compare : std::uint8_t {
  Equal,
  NotEqual,
  Less,  // signed
  NotLess,
  Below,  // unsigned
  NotBelow,
};

// (argument & mask) OP value: simple enough for the kernel to decide without a stop.
struct CHAPERONE_API ArgTest {
  std::uint8_t arg = 0;
  Compare op = Compare::Equal;
  std::int64_t value = 0;
  std::uint64_t mask = ~std::uint64_t{0};

  [[nodiscard]] bool holds(const ArgValues& args) const;
  bool operator==(const ArgTest&) const = default;
};

// Holds when all of its tests do, so the empty condition always holds.
using Condition = std::vector<ArgTest>;

// A set of calls, each wanted when one of its conditions holds.
class CHAPERONE_API Subscription {
 public:
  static Subscription everything();

  void add(Sys call, Condition condition = {});
  void add(const Subscription& other);
  void remove(Sys call);

  [[nodiscard]] bool has(Sys call) const { return !conditions(call).empty(); }
  [[nodiscard]] bool matches(Sys call, const ArgValues& args) const;
  [[nodiscard]] std::span<const Condition> conditions(Sys call) const;

  // What this wants and `other` does not list. May hold more than strictly needed, never less.
  [[nodiscard]] Subscription without(const Subscription& other) const;
  [[nodiscard]] bool empty() const;

 private:
  // By Sys. No list stands for no call, and a single one for every call.
  std::vector<std::vector<Condition>> calls_;
};

// Each call that has any of the effects, whatever its arguments.
CHAPERONE_API Subscription callsWith(Effect anyOf);

// Reads call names and classes separated by commas, such as "file,connect" or "all". Throws an
// Error that lists the classes and suggests a near name.
CHAPERONE_API Subscription parseCallList(std::string_view list);

}  // namespace chaperone
