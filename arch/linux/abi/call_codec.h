#pragma once

#include <array>
#include <cstdint>

#include "arch/linux/abi/abi_table.h"
#include "runtime/backend/raw_call.h"

// Translates between one ABI's words and the table's arguments.

namespace chaperone {

using ArgRegisters = std::array<std::uint64_t, kMaxArgs>;

// The argument registers, then the call's block if it has one (see AbiCall).
using CallWords = std::array<std::uint64_t, 2 * kMaxArgs>;

// Null for an ABI that we don't know.
const AbiTable* findAbi(std::uint32_t auditArch);

// Null for a number that the table lacks, or a multiplexer's unknown selector. `abi` is one of
// abiTables().
const AbiCall* findAbiCall(const AbiTable& abi, int number, std::uint64_t firstRegister);

// Of the rows for `id` that have no multiplexer and no block, the one with the widest types and
// then the newest, such as mmap2 on i386; else null.
const AbiCall* findDirectCall(const AbiTable& abi, Sys id);

// The type by which the slot's word is cut and extended, for an argument of type `declared`.
IntType wordType(const ArgSlot& slot, IntType declared);

// `row` may be null, which gives Sys::unknown with the six registers.
RawCall decodeCall(const AbiTable& abi, const AbiCall* row, int number, const CallWords& words);

// Stores one argument. False if this row cannot express the value; `words` is then unchanged.
[[nodiscard]] bool encodeArgument(const AbiTable& abi, const AbiCall& row, std::size_t index,
                                  std::int64_t value, CallWords& words);

}  // namespace chaperone
