#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "chaperone/api.h"

// The kernel's constants by name, generated from runtime/table/constants.tbl.

namespace chaperone {

// Holds for an integer when (integer & mask) == value. A flag's mask is its value; a plain
// enumerator's mask is all ones; a field such as O_RDONLY has the field's mask.
struct Constant {
  std::string_view name;
  std::int64_t value;
  std::uint64_t mask;
};

struct ConstantSet {
  std::string_view name;
  std::span<const Constant> members;
};

CHAPERONE_API std::span<const ConstantSet* const> constantSets();
CHAPERONE_API const ConstantSet* findConstantSet(std::string_view name);
CHAPERONE_API std::optional<std::int64_t> findConstant(std::string_view name);

// "O_WRONLY|O_CREAT|0x40000000"; nothing if no member of the set applies.
CHAPERONE_API std::optional<std::string> nameConstants(const ConstantSet& set, std::int64_t value);

// "ENOENT" and "SIGTERM"; the decimal number where there is no name.
CHAPERONE_API std::string errnoName(int code);
CHAPERONE_API std::string signalName(int signal);
CHAPERONE_API std::optional<int> findErrno(std::string_view name);

}  // namespace chaperone
