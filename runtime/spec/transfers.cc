// Where a call reads or writes data, and how much. The arguments are found by their names in the
// call table.

#include "runtime/spec/transfers.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/falloc.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "chaperone/inspector.h"

namespace chaperone::spec {
namespace {

constexpr Int kLargestTransfer = 0x7ffff000;  // write(2)
constexpr Int kPipeCapacity = Int{64} << 10;

std::optional<Int> integerNamed(const Call& call, std::string_view name) {
  const std::optional<std::size_t> index = call.findArg(name);
  return index ? std::optional(call.arg<Integer>(*index).get()) : std::nullopt;
}

// All of a mapping's last page can be used.
Int inWholePages(Int length) {
  const Int page = ::getpagesize();
  return (std::clamp<Int>(length, 0, INT64_MAX - page) + page - 1) / page * page;
}

Int sizeBehind(const RtIfc& runtime, Int fd) {
  return static_cast<Int>(runtime.descriptor(static_cast<int>(fd)).facts.size);
}

// The offset that the call itself gives for one of its sides.
std::optional<Int> statedOffset(const Call& call, bool isWrite) {
  std::optional<std::size_t> index = call.findArg(isWrite ? "out_offset" : "in_offset");
  if (!index && (call.id() != Sys::sendfile || !isWrite)) {
    index = call.findArg("offset");
  }
  if (!index) {
    return std::nullopt;
  }
  if (call.info().args[*index].kind == ArgKind::Integer) {
    const Int offset = call.arg<Integer>(*index).get();
    return offset == -1 ? std::nullopt : std::optional(offset);
  }
  const auto offset = call.arg<Struct<std::int64_t>>(*index);
  return offset.isNull() ? std::nullopt : std::optional(offset.get());
}

Int offsetOfGrowth(RtIfc& runtime, const Call& call) {
  const auto address = static_cast<std::uint64_t>(call.value(0));
  const std::vector<Mapping> found = runtime.inspect()->mappings({address, address + 1});
  return found.empty() ? 0
                       : static_cast<Int>(found[0].offset + (address - found[0].range.begin) +
                                          static_cast<std::uint64_t>(inWholePages(call.value(1))));
}

Int findOffset(RtIfc& runtime, const Arg& fd, bool isWrite) {
  const Call call = runtime.call();
  if (call.id() == Sys::mremap) {
    return offsetOfGrowth(runtime, call);
  }
  const DescriptorState state = runtime.descriptorState(static_cast<int>(fd.number()));
  // Linux appends whatever offset pwrite(2) is given.
  const bool appends = (state.flags & O_APPEND) != 0 ||
                       (call.id() == Sys::pwritev2 && (call.value(4) & RWF_APPEND) != 0);
  if (isWrite && appends && call.id() != Sys::mmap && call.id() != Sys::fallocate) {
    return static_cast<Int>(fd.descriptorPath().facts().size);
  }
  return statedOffset(call, isWrite).value_or(state.offset);
}

// What the source of sendfile(2) or its kin can give now.
Int availableAt(RtIfc& runtime, const Call& call, Int fd) {
  const OpenFile source = runtime.descriptor(static_cast<int>(fd));
  struct statfs system{};
  const bool hidesItsSize = source.facts.size == 0 && ::statfs(source.path.c_str(), &system) == 0 &&
                            system.f_type == PROC_SUPER_MAGIC;
  if (!S_ISREG(source.facts.mode) || hidesItsSize) {
    return hidesItsSize ? ::getpagesize() : kPipeCapacity;
  }
  const Int offset =
      statedOffset(call, false).value_or(runtime.descriptorState(static_cast<int>(fd)).offset);
  return std::max<Int>(static_cast<Int>(source.facts.size) - std::max<Int>(offset, 0), 0);
}

// Of a call that maps or allocates, and so does all or nothing.
std::optional<Int> wholeLength(const RtIfc& runtime, const Call& call) {
  if (call.id() == Sys::mremap) {
    return subtract(inWholePages(call.value(2)), inWholePages(call.value(1)));
  }
  if (call.id() == Sys::mmap) {
    return inWholePages(call.value(1));
  }
  const std::optional<Int> length = integerNamed(call, "length");
  const bool shiftsTheRest =
      call.id() == Sys::fallocate &&
      (call.value(1) & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) != 0;
  return shiftsTheRest ? std::max(*length, sizeBehind(runtime, call.value(0))) : length;
}

Int vectorSize(const Session& session, const Call& call) {
  const ArgInfo& info = call.info().args[1];
  IoVector vector =
      info.kind == ArgKind::Message ? call.arg<Message>(1).data() : call.arg<IoVector>(1);
  // Its lengths lie in the program's memory. vmsplice(2) cannot be locked, and reaches only a pipe.
  if (session.locks && !call.hasResult() && call.id() != Sys::vmsplice) {
    vector.lockVal();
  }
  return static_cast<Int>(call.hasResult() || info.direction == Direction::In ? vector.size()
                                                                              : vector.capacity());
}

}  // namespace

Int countTransferred(Session& session) {
  RtIfc& runtime = *session.supervisor;
  Call call = runtime.call();
  if (call.hasResult() && call.error() != 0) {
    return 0;
  }
  if (const std::optional<Int> length = wholeLength(runtime, call)) {
    return std::max<Int>(*length, 0);
  }
  if (call.hasResult()) {
    return call.findArg("msgvec") ? vectorSize(session, call) : call.result().get();
  }
  const std::optional<Int> asked = integerNamed(call, "count");
  if (!asked) {
    return vectorSize(session, call);
  }
  Int count = *asked < 0 ? kLargestTransfer : std::min(*asked, kLargestTransfer);
  if (const std::optional<Int> source = integerNamed(call, "in_fd")) {
    count = std::min(count, session.promisedCount.value_or(availableAt(runtime, call, *source)));
    if (session.locks) {
      session.promisedCount = count;
      call.askLastWord();
    }
  }
  return count;
}

void keepPromisedCount(Session& session, Call& call) {
  const std::optional<Int> promised = std::exchange(session.promisedCount, std::nullopt);
  if (promised && !session.supervisor->isDecided()) {
    auto count = call.arg<Integer>(call.findArg("count").value());
    if (count.get() < 0 || count.get() > *promised) {
      count.set(*promised);
    }
  }
}

Arg SpecSupervisor::transferOffset(const Arg& through, bool isWrite) {
  const auto find = [&] {
    return std::vector<Content>{{.number = findOffset(*this, through, isWrite)}};
  };
  const std::vector<Arg> found = session_->recall(fmt::format("offset {}", isWrite), find);
  return found.empty() ? fixed(0) : found.front();
}

Arg SpecSupervisor::transferCount(const Arg& through) {
  return Arg(session_->add({session_.get(), Source::Form::Count, through.source()}));
}

}  // namespace chaperone::spec
