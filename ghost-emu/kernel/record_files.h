#pragma once

#include <cstdint>
#include <string>

#include "ghost-emu/kernel/guest_call.h"

// The descriptors that carry the kernel's own structures, in the kernel's byte order.

namespace chaperone::ghost {

// Counters are eventfds and timerfds.
enum class Records : std::uint8_t { None, Counter, Signals, FileEvents };

Records recordsOf(int fd);
bool holdsRecordFile();

// `vector` comes from importVector(), and `flags` are those of preadv2(2).
Result readRecords(GuestCall& call, int fd, Records kind, const std::string& vector, int flags = 0);
Result writeCounter(GuestCall& call, int fd, const std::string& vector);

}  // namespace chaperone::ghost
