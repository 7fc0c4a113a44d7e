#include "runtime/call/name_lookup.h"

#include <fcntl.h>
#include <linux/openat2.h>

#include <cerrno>
#include <string>
#include <utility>

#include "chaperone/arguments.h"
#include "chaperone/interpreters.h"
#include "runtime/base/fast_paths.h"
#include "runtime/call/argument_data.h"

namespace chaperone {

struct ArgumentAccess {
  static CallState& call(const Argument& argument) { return argument.state(); }
  static std::size_t index(const Argument& argument) { return argument.index(); }
};

namespace {

// open(2): O_CREAT with O_EXCL follows no link either, unless O_PATH voids both.
bool openFollows(std::uint64_t flags) {
  constexpr std::uint64_t kExclusive = O_CREAT | O_EXCL;
  return (flags & O_NOFOLLOW) == 0 && ((flags & O_PATH) != 0 || (flags & kExclusive) != kExclusive);
}

bool isLocked(CallState& call, std::size_t index) {
  const ArgState& arg = call.arg(index);
  return call.argInfo(index).kind == ArgKind::Path ? arg.value.locked : arg.peer.locked;
}

void applyOpenHow(CallState& call, std::size_t index, PathQuery& query) {
  const auto howIndex = static_cast<unsigned char>(call.argInfo(index).flagsArg);
  if (isLocked(call, index)) {
    loadStruct(call, howIndex).locked = true;
  }
  const open_how how = Struct<open_how>(call, howIndex).get();
  query.followLast = openFollows(how.flags);
  query.directoryIsRoot = (how.resolve & RESOLVE_IN_ROOT) != 0;
}

PathQuery makeQuery(CallState& call, std::size_t index, std::string_view name) {
  const ArgInfo& info = call.argInfo(index);
  PathQuery query{
      .path = name, .namesEntry = info.namesEntry, .holdsFile = call.arg(index).holdsFile};
  if (info.dirArg != kNoArg) {
    if (const auto fd = call.value(static_cast<std::size_t>(info.dirArg)); fd != AT_FDCWD) {
      query.directory = static_cast<int>(fd);
    }
  }
  const auto flags = static_cast<std::uint64_t>(
      info.flagsArg == kNoArg ? 0 : call.value(static_cast<std::size_t>(info.flagsArg)));
  query.emptyNamesDirectory =
      (call.isAbsent(index) && query.directory) || info.emptyPath == EmptyPath::Always ||
      (info.emptyPath == EmptyPath::IfFlag && (flags & info.emptyMask) != 0);
  switch (info.follow) {
    case Follow::Always:
    case Follow::Never:
      query.followLast = info.follow == Follow::Always;
      break;
    case Follow::UnlessFlag:
    case Follow::IfFlag:
      query.followLast = ((flags & info.followMask) != 0) == (info.follow == Follow::IfFlag);
      break;
    case Follow::OpenFlags:
      query.followLast = openFollows(flags);
      break;
    case Follow::OpenHow:
      applyOpenHow(call, index, query);
      break;
  }
  return query;
}

// Nothing, if the argument names no file.
std::optional<std::string> nameIn(CallState& call, std::size_t index) {
  if (call.argInfo(index).kind == ArgKind::Path) {
    const std::string& name = loadString(call, index).bytes;
    if (call.isAbsent(index) && !makeQuery(call, index, name).emptyNamesDirectory) {
      return std::nullopt;
    }
    return name;
  }
  return SocketAddress(loadPeer(call, index).bytes).unixPath();
}

// The argument is locked by now.
void holdFile(CallState& call, std::size_t index) {
  ArgState& arg = call.arg(index);
  if (!call.hasResult() && !std::exchange(arg.holdsFile, true)) {
    arg.resolutionIsHeld = false;
    holdEarlierLookup(call, index);
    lookUp(call, index);
  }
}

// Which argument is the name, if the call is a probe whose other arguments cause no error.
std::optional<std::size_t> nameOfPlainProbe(const CallState& call) {
  if (!call.info().has(Effect::NamesProbe)) {
    return std::nullopt;
  }
  std::optional<std::size_t> name;
  for (std::size_t i = 0; i < call.info().args.size(); ++i) {
    const ArgInfo& arg = call.argInfo(i);
    if (arg.kind == ArgKind::Path) {
      name = i;
    } else if (arg.kind == ArgKind::Integer && arg.meaning != IntMeaning::DirDescriptor &&
               (call.value(i) & ~std::int64_t{arg.plainMask}) != 0) {
      return std::nullopt;
    }
  }
  return name;
}

}  // namespace

const Resolution& lookUp(CallState& call, std::size_t index) {
  ArgState& arg = call.arg(index);
  if (!arg.resolution) {
    const bool hold = isLocked(call, index) && !call.hasResult();
    const std::optional<std::string> name = nameIn(call, index);
    arg.resolution =
        name ? call.tracee().resolve(makeQuery(call, index, *name), hold) : Resolution{};
    arg.resolutionIsHeld = hold;
    if (hold) {
      call.doom(arg.resolution->error);
    }
  }
  return *arg.resolution;
}

void holdEarlierLookup(CallState& call, std::size_t index) {
  ArgState& arg = call.arg(index);
  if (!arg.resolution || arg.resolutionIsHeld) {
    return;
  }
  const std::optional<std::string> name = nameIn(call, index);
  if (name) {
    const Resolution held = call.tracee().resolve(makeQuery(call, index, *name), true);
    const Resolution& seen = *arg.resolution;
    if (held.path != seen.path || held.entry != seen.entry ||
        held.passesOutsider != seen.passesOutsider ||
        (arg.holdsFile &&
         (held.facts.device != seen.facts.device || held.facts.inode != seen.facts.inode))) {
      throw ArgumentError(EAGAIN, ArgumentError::Blame::Monitor,
                          "the name changed its meaning before it was locked");
    }
    arg.resolution->error = held.error;
    arg.resolution->substitute = held.substitute;
    call.doom(held.error);
  }
  arg.resolutionIsHeld = true;
}

bool resolveProbeLast(const Path& path) {
  CallState& call = ArgumentAccess::call(path);
  const bool isProbe = isOn(FastPath::EarlyAnswers) && nameOfPlainProbe(call);
  call.arg(ArgumentAccess::index(path)).isResolvedLast = isProbe;
  return isProbe;
}

void lockInterpreters(Path program, const FileTest& accepts, const FileTest& mayBeWritten) {
  CallState& call = ArgumentAccess::call(program);
  const std::size_t index = ArgumentAccess::index(program);
  if (call.hasResult() || !call.info().has(Effect::NamesRun)) {
    throw Error("lockInterpreters() works only at the entry of an exec");
  }
  program.lockVal();
  const Resolution& found = lookUp(call, index);
  const std::string& name = found.substitute.empty() ? program.get() : found.substitute;
  call.tracee().holdInterpreters(makeQuery(call, index, name), accepts, mayBeWritten);
}

std::vector<OpenFile> findInterpreters(Path program) {
  CallState& call = ArgumentAccess::call(program);
  if (call.hasResult() || !call.info().has(Effect::NamesRun)) {
    throw Error("findInterpreters() works only at the entry of an exec");
  }
  return call.tracee().findInterpreters(
      makeQuery(call, ArgumentAccess::index(program), program.get()));
}

std::optional<std::int64_t> answerProbe(CallState& call) {
  const std::optional<std::size_t> index = nameOfPlainProbe(call);
  if (!index || !isOn(FastPath::EarlyAnswers)) {
    return std::nullopt;
  }
  ArgState& arg = call.arg(*index);
  if (!arg.resolution && !arg.isResolvedLast) {
    return std::nullopt;
  }
  try {
    // Even a name that is resolved is looked up again: a supervisor may have made the file since.
    const std::optional<std::string> name = nameIn(call, *index);
    std::optional<ProbeOutcome> outcome =
        name ? call.tracee().probe(call.raw(), makeQuery(call, *index, *name)) : std::nullopt;
    if (!arg.resolution && outcome) {
      arg.resolution = std::move(outcome->resolution);
    }
    return outcome ? outcome->result : std::nullopt;
  } catch (const ArgumentError&) {
    return std::nullopt;  // a handler that asks for the name meets the error itself
  }
}

void Path::lockFile() {
  lockVal();
  holdFile(state(), index());
}

const std::string& Path::resolved() const { return lookUp(state(), index()).path; }

const FileFacts& Path::facts() const { return lookUp(state(), index()).facts; }

const std::string& Path::entry() const { return lookUp(state(), index()).entry; }

const FileFacts& Path::entryFacts() const { return lookUp(state(), index()).entryFacts; }

bool Path::passesOutsider() const { return lookUp(state(), index()).passesOutsider; }

Walk Path::walk() const {
  const std::optional<std::string> name = nameIn(state(), index());
  return name ? state().tracee().walk(makeQuery(state(), index(), *name)) : Walk{};
}

const std::string& Path::absolute() const {
  std::optional<std::string>& absolute = state().arg(index()).absolute;
  if (!absolute) {
    const std::optional<std::string> name = nameIn(state(), index());
    absolute = name ? state().tracee().absolutePath(makeQuery(state(), index(), *name)) : "";
  }
  return *absolute;
}

void SockAddr::lockFile() {
  lockVal();
  holdFile(state(), index());
}

const std::string& SockAddr::path() const { return lookUp(state(), index()).path; }

const FileFacts& SockAddr::facts() const { return lookUp(state(), index()).facts; }

bool SockAddr::passesOutsider() const { return lookUp(state(), index()).passesOutsider; }

}  // namespace chaperone
