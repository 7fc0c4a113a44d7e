#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/backend/tracee.h"

// Reads and writes the program's data as the kernel would. Each throws an ArgumentError with the
// kernel's errno.

namespace chaperone {

// The longest value that we read or lock in one piece.
inline constexpr std::size_t kMaxValueSize = std::size_t{64} << 20;

std::string readBytes(Tracee& tracee, Address from, std::size_t size);
void writeBytes(Tracee& tracee, Address into, std::string_view bytes);

// Fails with `tooLong` if there is no NUL in the first `limit` bytes.
std::string readString(Tracee& tracee, Address from, std::size_t limit, int tooLong);
std::vector<std::string> readStringArray(Tracee& tracee, Address from, unsigned wordSize);

// An unsigned integer of `size` bytes inside a copy of the program's memory.
std::uint64_t loadInteger(std::string_view bytes, std::size_t offset, std::size_t size);
void storeInteger(std::span<char> bytes, std::size_t offset, std::size_t size, std::uint64_t value);

ArgumentError programFault(int code);
ArgumentError notRecorded();
ArgumentError tooLarge(std::uint64_t size);

}  // namespace chaperone
