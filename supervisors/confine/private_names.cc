#include "private_names.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <ranges>
#include <vector>

#include "judge.h"
#include "paths.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr Effect kMaking = Effect::NamesMkdir | Effect::NamesMknod | Effect::NamesSymlink |
                           Effect::NamesLink | Effect::NamesRename;

// A private link may lead to another private name.
constexpr int kMaxLinks = 40;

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

constexpr const char* kBlanks = " \t";

std::string trimmed(std::string text) {
  return text.erase(text.find_last_not_of(kBlanks) + 1).erase(0, text.find_first_not_of(kBlanks));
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
         !files.mayClaim(path) && !files.mayMake(path) && files.denied().find(path) == nullptr &&
         files.findReadOnly(path) == nullptr && !files.isGuarded(path);
}

// tmpfile(3) ignores TMPDIR.
void redirectUnnamed(const Call& open, const FilePolicy& files, const PrivateDirectory& directory) {
  const std::size_t index = open.id() == Sys::open ? 0 : 1;
  auto path = open.arg<Path>(index);
  if ((open.value(index + 1) & kUnnamed) != 0 &&
      (path.get() == P_tmpdir || path.get() == "/dev/shm") &&
      files.rightsOn(path.get()) != kAllRights) {
    path.set(directory.temporary());
  }
}

}  // namespace

void PrivateNames::addCreatingCalls(Subscription& calls) {
  calls.add(callsWith(kMaking));
  calls.add(Sys::open, {{1, Compare::NotEqual, 0, O_CREAT | kUnnamed}});
  calls.add(Sys::openat, {{2, Compare::NotEqual, 0, O_CREAT | kUnnamed}});
  calls.add(Sys::creat);
  calls.add(Sys::openat2);
}

bool PrivateNames::covers(const std::string& path) {
  return std::ranges::count(sharedDirectories(), parentOf(path), &SharedDirectory::path) > 0;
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
  const std::string last = nameOf(path.get());
  const std::string ending =
      last == "." || last == ".." ? "/." : (path.get().ends_with('/') ? "/" : "");
  for (int link = 0; link < kMaxLinks && !path.get().empty(); ++link) {
    // Most jobs never make such a name, and are spared the lookup.
    const std::optional<std::string> place =
        placeOf(isInUse_ ? path.resolved() : path.absolute(), tree, isMade);
    if (!place) {
      return;
    }
    path.set(*place + ending);
  }
}

void PrivateNames::redirect(SockAddr address, const Tree& tree, bool isMade) {
  address.lockVal();
  for (int link = 0; link < kMaxLinks; ++link) {
    const std::optional<std::string> place = placeOf(address.path(), tree, isMade);
    if (!place) {
      return;
    }
    if (place->size() >= sizeof(sockaddr_un::sun_path)) {
      return tree.runtime->fake(-ENAMETOOLONG, {});
    }
    address.set(SocketAddress::parse(*place));
  }
}

// The real directory would show other programs' names.
void PrivateNames::redirectListing(Path path, const Tree& tree) {
  for (const auto& [shared, standIn] : sharedDirectories()) {
    if (path.resolved() == shared && (tree.files->rightsOn(shared) & kMayList) == 0) {
      tree.directory->makeInner(standIn);
      return path.set(joinPath(tree.directory->path(), standIn));
    }
  }
}

// The kernel would look for a script's interpreter by its real name, so this does what it would.
void PrivateNames::redirectInterpreter(const Call& exec, const std::string& name,
                                       const Tree& tree) {
  constexpr std::size_t kLineSize = 255;  // execve(2)
  auto program = exec.arg<Path>(0);
  const std::string script = program.resolved();
  if (!S_ISREG(program.facts().mode) || ::access(script.c_str(), X_OK) != 0 ||
      !isWithin(script, tree.directory->path())) {
    return;
  }
  const std::string start = readStart(script, kLineSize);
  if (!start.starts_with("#!")) {
    return;
  }
  const std::string line =
      trimmed(start.substr(2, start.find_first_of(std::string_view("\n\0", 2)) - 2));
  const std::string interpreter = line.substr(0, line.find_first_of(kBlanks));
  const std::string option = trimmed(line.substr(interpreter.size()));
  if (!interpreter.starts_with('/') || !placeOf(tree.runtime->resolve(interpreter), tree, false)) {
    return;
  }
  auto argv = exec.arg<StringArray>(1);
  std::vector<std::string> words{interpreter, option, name};
  std::erase(words, "");
  std::ranges::copy(argv.get() | std::views::drop(1), std::back_inserter(words));
  argv.set(std::move(words));
  program.set(interpreter);
  redirect(program, tree, false);
}

void PrivateNames::redirect(RtIfc& runtime, const FilePolicy& files,
                            const PrivateDirectory& directory, bool isJudged) {
  const Call call = runtime.call();
  const Tree tree{&runtime, &files, &directory};
  if (call.id() == Sys::open || call.id() == Sys::openat) {
    redirectUnnamed(call, files, directory);
  }
  for (std::size_t index = 0; index < call.info().args.size(); ++index) {
    const ArgInfo& arg = call.info().args[index];
    if (arg.kind != ArgKind::Path && !namesSocket(arg)) {
      continue;
    }
    const bool isMade = makesName(call, index);
    if (!isMade && !isInUse_) {
      continue;
    }
    if (arg.kind != ArgKind::Path) {
      redirect(arg.kind == ArgKind::Message ? call.arg<Message>(index).peer()
                                            : call.arg<SockAddr>(index),
               tree, isMade);
      continue;
    }
    auto path = call.arg<Path>(index);
    // The verdict needs the lock, and would not take a lookup from before it.
    if (isJudged && isInUse_) {
      path.lockVal();
    }
    const std::string name = path.get();
    redirect(path, tree, isMade);
    if (isInUse_ && call.id() == Sys::execve) {
      redirectInterpreter(call, name, tree);
    } else if (isInUse_ && arg.follow == Follow::OpenFlags &&
               (call.value(static_cast<std::uint8_t>(arg.flagsArg)) &
                (O_PATH | O_ACCMODE | O_CREAT)) == 0) {
      redirectListing(path, tree);
    }
  }
}

}  // namespace confine
