#include <sys/mman.h>
#include <unistd.h>

#include "ghost-emu/kernel/guest_call.h"
#include "ghost-emu/kernel/host_files.h"

namespace chaperone::ghost {
namespace {

constexpr int kAccessBits = PROT_READ | PROT_WRITE | PROT_EXEC;

// MAP_GROWSDOWN and huge pages are left out: the host would map what we have not recorded.
constexpr std::array<NumberPair, 7> kMapFlags{{
    {0x1, MAP_SHARED},
    {0x2, MAP_PRIVATE},
    {0x20, MAP_ANONYMOUS},
    {0x40, MAP_NORESERVE},
    {0x100, MAP_LOCKED},
    {0x8000, MAP_POPULATE},
    {0x10000, MAP_NONBLOCK},
}};

template <std::uint64_t offsetUnit>
Result map(GuestCall& call) {
  MapRequest request{.address = call.nextWord(),
                     .length = call.nextWord(),
                     .protection = call.nextInt() & kAccessBits};
  const int flags = call.nextInt();
  request.flags = hostFlags(kMapFlags, flags);
  if ((flags & MAP_FIXED_NOREPLACE) != 0) {
    request.place = MapRequest::Place::NoReplace;
  } else if ((flags & MAP_FIXED) == 0) {
    request.place = MapRequest::Place::Hint;
  }
  if ((request.flags & MAP_ANONYMOUS) == 0) {
    request.fd = call.nextDescriptor();
    request.offset = call.nextWord() * offsetUnit;
    if ((request.protection & PROT_EXEC) != 0 || (request.flags & MAP_SHARED) != 0) {
      request.file = descriptorTarget(request.fd);
    }
  }
  return request.offset % kPageSize != 0 ? -EINVAL : call.memory->map(request);
}

Result unmap(GuestCall& call) { return call.memory->unmap(call.arguments[0], call.arguments[1]); }

Result protect(GuestCall& call) {
  std::uint64_t address = call.nextWord();
  std::uint64_t length = call.nextWord();
  const int protection = call.nextInt();
  if ((protection & ~(kAccessBits | PROT_GROWSDOWN)) != 0) {
    return -EINVAL;
  }
  // This is how the dynamic loader makes the whole stack executable.
  if (const auto region = call.memory->regionAt(address);
      region && (protection & PROT_GROWSDOWN) != 0) {
    length += address - region->start;
    address = region->start;
  }
  return call.memory->protect(address, length, protection & kAccessBits);
}

Result remap(GuestCall& call) {
  const GuestCall::Arguments& given = call.arguments;
  return call.memory->remap(given[0], given[1], given[2], static_cast<int>(given[3]), given[4]);
}

Result moveBreak(GuestCall& call) {
  return static_cast<Result>(call.process->moveBreak(call.nextWord()));
}

// The whole guest pages that the first two arguments name.
std::span<char> mappedPages(GuestCall& call, bool mustBeAligned) {
  const std::uint64_t address = call.nextWord();
  const std::uint64_t length = call.nextWord();
  if (mustBeAligned && address % kPageSize != 0) {
    throw CallError{EINVAL};
  }
  if (!call.memory->isMapped(address, length)) {
    throw CallError{ENOMEM};
  }
  return {call.memory->base() + pageDown(address), pageUp(address + length) - pageDown(address)};
}

template <long number>
Result applyToPages(GuestCall& call) {
  const std::span<char> pages = mappedPages(call, number == SYS_msync);
  return call.host(number, pages.data(), pages.size(), call.nextInt());
}

Result advise(GuestCall& call) {
  const std::span<char> pages = mappedPages(call, true);
  const int advice = call.nextInt();
  // MADV_DONTFORK would leave the child a gap in the reservation.
  if (advice < 0 || advice > MADV_PAGEOUT || advice == MADV_DONTFORK) {
    return -EINVAL;
  }
  const Result result = call.host(SYS_madvise, pages.data(), pages.size(), advice);
  if (advice == MADV_DONTNEED) {
    call.memory->announceCode(call.arguments[0], call.arguments[0] + pages.size());
  }
  return result;
}

Result residence(GuestCall& call) {
  const std::span<char> pages = mappedPages(call, true);
  const auto hostPage = static_cast<std::size_t>(::getpagesize());
  std::string host((pages.size() + hostPage - 1) / hostPage, '\0');
  const Result result = call.host(SYS_mincore, pages.data(), pages.size(), host.data());
  if (result == 0) {
    std::string guest(pages.size() / kPageSize, '\0');
    for (std::size_t i = 0; i < guest.size(); ++i) {
      guest[i] = host[i * kPageSize / hostPage];
    }
    call.write(call.nextWord(), guest);
  }
  return result;
}

Result pageSize(GuestCall& /*call*/) { return kPageSize; }

constexpr CallRow kMemoryCalls[] = {
    {71, map<1>},
    {56, map<4096>, Sleep::Never, Abis::Only32},
    {73, unmap},
    {74, protect},
    {250, remap},
    {17, moveBreak},
    {65, applyToPages<SYS_msync>},
    {237, applyToPages<SYS_mlock>},
    {238, applyToPages<SYS_munlock>},
    {356, applyToPages<SYS_mlock2>},
    {75, advise},
    {78, residence},
    {64, pageSize},
};

}  // namespace

std::span<const CallRow> memoryCalls() { return kMemoryCalls; }

}  // namespace chaperone::ghost
