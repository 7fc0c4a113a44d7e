#include "runtime/spec/side_doors.h"

#include <fcntl.h>
#include <linux/fs.h>

#include <cerrno>

namespace chaperone::spec {
namespace {

// These move data between files that are named only in memory, or change which part of a file a
// mapping shows. Programs expect systems without them, and fall back.
Subscription blindTransfers(const RuleIndex& index) {
  Subscription calls;
  if (!index.hasEffectAt(Sys::io_submit)) {
    calls.add(Sys::io_setup);
  }
  calls.add(Sys::remap_file_pages);
  for (const std::uint64_t request : {FICLONE, FICLONERANGE}) {
    calls.add(Sys::ioctl, {{1, Compare::Equal, static_cast<std::int64_t>(request)}});
  }
  return calls;
}

// As lockInterpreters() asks.
Subscription writingOpens() {
  Subscription calls;
  calls.add(Sys::open, {{1, Compare::NotEqual, 0, O_ACCMODE | O_TRUNC}});
  calls.add(Sys::openat, {{2, Compare::NotEqual, 0, O_ACCMODE | O_TRUNC}});
  for (const Sys call : {Sys::openat2, Sys::creat, Sys::truncate}) {
    calls.add(call);
  }
  return calls;
}

}  // namespace

void watchSideDoors(Session& session, Setup& setup) {
  const RuleIndex& index = session.index;
  if (session.traits.followsData || (index.confines() && index.hasEffectAt(Sys::copy_file_range))) {
    session.hiddenCalls = blindTransfers(index);
  }
  if (session.traits.followsCode && index.confines()) {
    session.lockedCalls = writingOpens();
  }
  setup.entries().add(session.hiddenCalls);
  setup.entries().add(session.lockedCalls);
}

void shutSideDoors(const Session& session, Call& call) {
  if (session.supervisor->isDecided()) {
    return;
  }
  if (isAmong(call, session.hiddenCalls)) {
    session.supervisor->fake(call.id() == Sys::ioctl ? -EOPNOTSUPP : -ENOSYS, {});
  } else if (isAmong(call, session.lockedCalls)) {
    auto name = call.arg<Path>(call.findArg("path").value());
    name.lockVal();
    std::ignore = name.resolved();
  }
}

}  // namespace chaperone::spec
