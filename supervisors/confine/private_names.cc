#include "private_names.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/un.h>

#include <array>
#include <cerrno>

#include "judge.h"
#include "paths.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr Effect kMaking = Effect::NamesMkdir | Effect::NamesMknod | Effect::NamesSymlink |
                           Effect::NamesLink | Effect::NamesRename;

struct SharedDirectory {
  std::string path;  // resolved
  const char* standIn;
};

const std::array<SharedDirectory, 2>& sharedDirectories() {
  static const std::array<SharedDirectory, 2> kAll{
      {{tracePath("/tmp"), PrivateDirectory::kSlashTmp},
       {tracePath("/dev/shm"), PrivateDirectory::kDevShm}}};
  return kAll;
}

bool namesSocket(const ArgInfo& arg) {
  return (arg.kind == ArgKind::SockAddr || arg.kind == ArgKind::Message) &&
         arg.direction == Direction::In;
}

bool makesName(const Call& call, std::size_t index) {
  const CallInfo& info = call.info();
  const ArgInfo& arg = info.args[index];
  const auto flagsArg = static_cast<std::uint8_t>(arg.flagsArg);
  if (arg.follow == Follow::OpenFlags) {
    return (call.value(flagsArg) & O_CREAT) != 0;
  }
  if (arg.follow == Follow::OpenHow) {
    return (call.arg<Struct<open_how>>(flagsArg).get().flags & O_CREAT) != 0;
  }
  const bool takesTwo = info.has(Effect::NamesLink | Effect::NamesRename);
  return call.id() == Sys::creat || call.id() == Sys::bind ||
         (info.has(kMaking) && findPath(info, takesTwo ? 1 : 0) == index);
}

// Whatever is there, or is granted or denied by a rule, stays real.
bool isFree(const std::string& path, const FilePolicy& files) {
  return !entryStatusOf(path) && errno == ENOENT && !files.mayChangeEntry(path) &&
         !files.mayClaim(path) && files.denied().find(path) == nullptr &&
         files.readOnly().find(path) == nullptr && !files.isGuarded(path);
}

}  // namespace

void PrivateNames::addCreatingCalls(Subscription& calls) {
  calls.add(callsWith(kMaking));
  calls.add(Sys::open, {{1, Compare::NotEqual, 0, O_CREAT}});
  calls.add(Sys::openat, {{2, Compare::NotEqual, 0, O_CREAT}});
  calls.add(Sys::creat);
  calls.add(Sys::openat2);
}

// Those that name a socket stop anyway.
void PrivateNames::addUsingCalls(Subscription& calls) {
  for (const CallInfo& call : callTable()) {
    const std::optional<std::size_t> path = findPath(call);
    if (!path) {
      continue;
    }
    // The C library's fstat(3) is such a call with an empty name.
    const ArgInfo& arg = call.args[*path];
    if (arg.emptyPath == EmptyPath::IfFlag && call.has(Effect::NamesProbe)) {
      calls.add(call.id,
                {{static_cast<std::uint8_t>(arg.flagsArg), Compare::Equal, 0, arg.emptyMask}});
      calls.add(call.id, {{static_cast<std::uint8_t>(arg.dirArg), Compare::Equal, AT_FDCWD}});
    } else {
      calls.add(call.id);
    }
  }
}

std::optional<std::string> PrivateNames::placeOf(const std::string& path, const Tree& tree,
                                                 bool isMade) {
  for (const auto& [shared, standIn] : sharedDirectories()) {
    if (!isWithin(path, shared) || path == shared) {
      continue;
    }
    const std::string top = path.substr(0, path.find('/', shared.size() + 1));
    const bool isNew = isMade && top == path && isFree(top, *tree.files);
    if (isNew && !isInUse_) {
      Subscription calls;
      addUsingCalls(calls);
      tree.runtime->watchInTree(calls);
      isInUse_ = true;
    }
    const std::string inner = joinPath(tree.directory->path(), standIn);
    if (isNew) {
      tree.directory->makeInner(standIn);
    }
    if (isNew || (isInUse_ && entryStatusOf(joinPath(inner, nameOf(top))))) {
      return inner + path.substr(shared.size());
    }
  }
  return std::nullopt;
}

void PrivateNames::redirect(Path path, const Tree& tree, bool isMade) {
  // A private link may lead to another private name.
  constexpr int kMaxLinks = 40;
  for (int link = 0; link < kMaxLinks && !path.get().empty(); ++link) {
    // Most jobs never make such a name, and are spared the lookup.
    const std::optional<std::string> place =
        placeOf(isInUse_ ? path.resolved() : path.absolute(), tree, isMade);
    if (!place) {
      return;
    }
    path.set(*place + (path.get().ends_with('/') ? "/" : ""));
  }
}

void PrivateNames::redirect(RtIfc& runtime, const FilePolicy& files,
                            const PrivateDirectory& directory, bool isJudged) {
  const Call call = runtime.call();
  const Tree tree{&runtime, &files, &directory};
  for (std::size_t index = 0; index < call.info().args.size(); ++index) {
    const ArgInfo& arg = call.info().args[index];
    if (arg.kind != ArgKind::Path && !namesSocket(arg)) {
      continue;
    }
    const bool isMade = makesName(call, index);
    if (!isMade && !isInUse_) {
      continue;
    }
    if (arg.kind == ArgKind::Path) {
      auto path = call.arg<Path>(index);
      // The verdict needs the lock, and would not take a lookup from before it.
      if (isJudged && isInUse_) {
        path.lockVal();
      }
      redirect(path, tree, isMade);
      continue;
    }
    SockAddr address =
        arg.kind == ArgKind::Message ? call.arg<Message>(index).peer() : call.arg<SockAddr>(index);
    address.lockVal();
    const std::optional<std::string> place = placeOf(address.path(), tree, isMade);
    if (place && place->size() < sizeof(sockaddr_un::sun_path)) {
      address.set(SocketAddress::parse(*place));
    } else if (place) {
      runtime.fake(-ENAMETOOLONG, {});
    }
  }
}

}  // namespace confine
