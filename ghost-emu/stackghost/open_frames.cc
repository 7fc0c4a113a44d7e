#include "open_frames.h"

#include <algorithm>

namespace chaperone::stackghost {
namespace {

// No frame can start this little above another.
constexpr std::uint64_t kDeadEndOffset = 8;

}  // namespace

void OpenFrames::record(const WindowFrame& frame) {
  Entry& entry = entries_[frame.address()];
  const Link link = linkOf(frame);
  entry = {link, frame.isRunning() || (entry.isJumpTarget && entry.link == link)};
  deadEnds_.erase(frame.address());
  peak_ = std::max(peak_, entries_.size() + deadEnds_.size());
}

std::optional<Link> OpenFrames::find(Address frame) const {
  const auto found = entries_.find(frame);
  return found != entries_.end() ? std::optional(found->second.link) : std::nullopt;
}

std::optional<Violation> OpenFrames::check(const RtIfc& runtime, WindowFrame& frame) {
  const auto found = entries_.find(frame.destination());
  const std::optional<Link> expected =
      found != entries_.end() ? std::optional(found->second.link) : std::nullopt;
  if (expected == linkOf(frame)) {
    if (!found->second.isJumpTarget) {
      entries_.erase(found);
    }
  } else if (frame.origin() == WindowFrame::Origin::Jump) {
    distrust(frame, expected);
  } else if (const auto deadEnd = deadEnds_.find(frame.address()); deadEnd != deadEnds_.end()) {
    return deadEnd->second;
  } else {
    return Violation{frame.address(), frame.programCounter(), expected, linkOf(frame)};
  }
  if (entries_.size() + deadEnds_.size() >= sweepAt_) {
    sweep(runtime, frame);
  }
  return std::nullopt;
}

// The frame is either damaged, or new from makecontext(), which never returns. So it may run, with
// a link that leads to a dead end: its return is the violation.
void OpenFrames::distrust(WindowFrame& frame, const std::optional<Link>& expected) {
  const Address deadEnd = frame.address() + kDeadEndOffset;
  entries_.erase(deadEnd);
  deadEnds_[deadEnd] = {frame.address(), frame.programCounter(), expected, linkOf(frame)};
  setLink(frame, {toNumber(deadEnd) - frame.stackBias(), 0});
}

// Nothing says that a frame has been abandoned: a longjmp() looks like a switch to a coroutine.
// But once the stack no longer holds the link, the copy is of no use, since a fill fails the check
// with or without it. The copy of a live frame that is lost this way only spoils the report.
void OpenFrames::sweep(const RtIfc& runtime, const WindowFrame& frame) {
  std::erase_if(entries_, [&](const auto& entry) {
    return readLink(runtime, frame, entry.first) != entry.second.link;
  });
  std::erase_if(deadEnds_, [&](const auto& deadEnd) {
    const std::optional<Link> link = readLink(runtime, frame, deadEnd.second.frame);
    return !link || (link->returnAddress != 0 && link != deadEnd.second.found);
  });
  sweepAt_ = std::max(kFirstSweep, 2 * (entries_.size() + deadEnds_.size()));
}

}  // namespace chaperone::stackghost
