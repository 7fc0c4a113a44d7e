#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#include <algorithm>
#include <cerrno>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/guards/guards.h"
#include "arch/linux/task/lock_region.h"
#include "runtime/context.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kStart = kFixedRegionStart;
constexpr std::uint64_t kEnd = kFixedRegionStart + kRegionSize;

// The kernel may ignore a tag in an address's top byte.
constexpr std::uint64_t kUntagged = (std::uint64_t{1} << 56) - 1;

// A mapping of such pages that starts here covers the region, however short its stated length.
std::uint64_t largePageStart(std::uint64_t pageSize) { return kStart & ~(pageSize - 1); }

bool isLargePageStart(std::uint64_t address) {
  return std::ranges::any_of(instructionSet().largePageSizes, [&](std::uint64_t size) {
    return (address & kUntagged) == largePageStart(size);
  });
}

ArgTest addressIs(std::uint8_t arg, Compare op, std::uint64_t value) {
  return {arg, op, static_cast<std::int64_t>(value), kUntagged};
}

// Stops where the range at arguments 0 and 1 may reach the region; a filter cannot add the two.
void addRange(Subscription& calls, Sys call, const Condition& also = {}) {
  Condition near = also;
  near.push_back(addressIs(0, Compare::Below, kEnd));
  Condition large = near;
  near.push_back(addressIs(0, Compare::NotBelow, kStart - kRegionSize));
  large.push_back({1, Compare::NotBelow, kRegionSize});
  calls.add(call, near);
  calls.add(call, large);
}

std::uint64_t unsignedArg(const Call& call, std::size_t index) {
  return static_cast<std::uint64_t>(call.arg<Integer>(index).get());
}

bool reachesRegion(const Call& call, std::size_t addressArg, std::size_t lengthArg) {
  const std::uint64_t address = unsignedArg(call, addressArg) & kUntagged;
  return address < kEnd && (address >= kStart || unsignedArg(call, lengthArg) > kStart - address);
}

bool threatensRegion(const Call& call) {
  switch (call.id()) {
    case Sys::mmap:
      return reachesRegion(call, 0, 1) ||
             (isLargePageStart(unsignedArg(call, 0)) &&
              (unsignedArg(call, 3) & (MAP_ANONYMOUS | MAP_HUGETLB)) != MAP_ANONYMOUS);
    case Sys::mremap:
      return reachesRegion(call, 0, 1) ||
             ((unsignedArg(call, 3) & MREMAP_FIXED) != 0 &&
              (reachesRegion(call, 4, 2) || isLargePageStart(unsignedArg(call, 4))));
    case Sys::munmap:
    case Sys::madvise:
    case Sys::remap_file_pages:
      return reachesRegion(call, 0, 1);
    default:
      return true;  // the range is not among the arguments
  }
}

// Ring operations skip seccomp, uselib maps at a fixed address, and a handle opens a file by no
// name that could be checked. Programs expect kernels without such calls and fall back, so this is
// no denial worth a line. The filter itself answers the numbers that the table lacks.
bool isHidden(const CallInfo& call) {
  return call.id != Sys::unknown &&
         call.has(Effect::NamesOpaque | Effect::MemoryOpaque | Effect::OthersOpaque);
}

// Keeps the region in its place, and shuts the ways around the filter.
class ConfinementGuard : public Supervisor {
 public:
  void configure(Setup& setup) override {
    const ArgTest isFixed{3, Compare::NotEqual, 0, MAP_FIXED};
    Subscription calls;
    addRange(calls, Sys::munmap);
    addRange(calls, Sys::mremap);
    addRange(calls, Sys::remap_file_pages);
    addRange(calls, Sys::mmap, {isFixed});
    addRange(calls, Sys::madvise, {{2, Compare::Equal, MADV_DONTFORK}});
    for (const std::uint64_t size : instructionSet().largePageSizes) {
      calls.add(Sys::mmap, {isFixed, addressIs(0, Compare::Equal, largePageStart(size))});
    }
    calls.add(Sys::mremap, {{3, Compare::NotEqual, 0, MREMAP_FIXED}});
    calls.add(Sys::process_madvise, {{3, Compare::Equal, MADV_DONTFORK}});
    calls.add(Sys::shmat,
              {{2, Compare::NotEqual, 0, SHM_REMAP}, addressIs(1, Compare::Below, kEnd)});
    // With the break moved, a shrinking brk(2) would unmap it.
    calls.add(Sys::prctl,
              {{0, Compare::Equal, PR_SET_MM}, {1, Compare::Below, PR_SET_MM_ARG_START}});
    calls.add(Sys::prctl, {{0, Compare::Equal, PR_SET_MM}, {1, Compare::Equal, PR_SET_MM_MAP}});
    // The caller's own /proc/self/exe must keep its meaning.
    calls.add(Sys::prctl,
              {{0, Compare::Equal, PR_SET_MM}, {1, Compare::Equal, PR_SET_MM_EXE_FILE}});
    calls.add(Sys::mount, {{2, Compare::NotEqual, 0}});
    calls.add(Sys::fsopen);
    for (const CallInfo& call : callTable()) {
      // With no condition above to narrow it down, any use of a call may displace the region.
      if (isHidden(call) || (call.has(Effect::MemoryDisplace) && !calls.has(call.id))) {
        calls.add(call.id);
      }
    }
    setup.entries() = std::move(calls);
  }

  void any_entry(Call& call) override {
    if (isHidden(call.info())) {
      fake(-ENOSYS, {});
    } else if (call.id() == Sys::mount || call.id() == Sys::fsopen) {
      auto type = call.arg<CharPtr>(call.id() == Sys::mount ? 2 : 0);
      type.lockVal();
      if (const std::string kind = type.get().substr(0, type.get().find('.'));
          kind == "fuse" || kind == "fuseblk") {
        abort(EPERM, "a FUSE server could show the monitor other names than the kernel", {});
      }
    } else if (call.id() == Sys::prctl && call.value(1) == PR_SET_MM_EXE_FILE) {
      abort(EPERM, "the call would change where /proc/self/exe leads", {});
    } else if (threatensRegion(call)) {
      abort(EPERM, "the call could displace the region that holds locked arguments", {});
    }
  }
};

}  // namespace

Plugin describeConfinementGuard() { return describeSupervisor<ConfinementGuard>(kMonitorName, {}); }

}  // namespace chaperone
