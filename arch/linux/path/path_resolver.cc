#include "arch/linux/path/path_resolver.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "arch/linux/path/path_naming.h"
#include "arch/linux/path/path_procfs.h"
#include "arch/linux/path/step_recorder.h"
#include "chaperone/descriptor.h"
#include "chaperone/errors.h"
#include "runtime/base/file_status.h"

namespace chaperone {
namespace {

using Blame = ArgumentError::Blame;

constexpr int kMaxLinks = 40;  // path_resolution(7)
constexpr int kHandle = O_PATH | O_CLOEXEC;
constexpr std::size_t kNone = std::string_view::npos;

// Removes the first component from `text`, with the slashes around it.
std::string_view takeComponent(std::string_view& text) {
  const auto skipSlashes = [&text] {
    text.remove_prefix(std::min(text.find_first_not_of('/'), text.size()));
  };
  skipSlashes();
  const std::string_view component = text.substr(0, text.find('/'));
  text.remove_prefix(component.size());
  skipSlashes();
  return component;
}

// The length of a run of "./". A chain of links can hold 80,000, and the whole tree waits for them.
std::size_t leadingDots(std::string_view text) {
  const char* const end = text.data() + text.size();
  const char* at = text.data();
  while (end - at >= 2 && at[0] == '.' && at[1] == '/') {
    at += 2;
  }
  return static_cast<std::size_t>(at - text.data());
}

// Takes the components of `text` as written, as if none were a link.
void appendComponents(std::string& path, std::string_view text) {
  while (!text.empty()) {
    const std::string_view component = takeComponent(text);
    if (component == ".." && path.starts_with('/')) {
      path.resize(std::max<std::size_t>(path.rfind('/'), 1));
    } else if (!component.empty() && component != ".") {
      if (!path.empty() && !path.ends_with('/')) {
        path += '/';
      }
      path += component;
    }
  }
}

// How much of `text` leads up to and through its last "..".
std::size_t climbingPart(std::string_view text) {
  std::size_t size = 0;
  for (std::string_view rest = text; !rest.empty();) {
    if (const std::string_view component = takeComponent(rest); component == "..") {
      size = static_cast<std::size_t>(component.end() - text.begin());
    }
  }
  return size;
}

std::string taskLink(int tid, const std::string& link) {
  return "/proc/" + std::to_string(tid) + "/" + link;
}

bool startsAtRoot(const PathQuery& query) {
  return query.path.starts_with('/') && !query.directoryIsRoot;
}

bool hasDescriptor(const PathQuery& query) {
  return query.directory.value_or(AT_FDCWD) != AT_FDCWD;
}

std::string directoryLink(const PathQuery& query) {
  return hasDescriptor(query) ? "fd/" + std::to_string(query.directory.value_or(AT_FDCWD)) : "cwd";
}

[[noreturn]] void fail(int code, Blame blame) {
  throw ArgumentError(
      code, blame,
      "cannot look up a file of the program: " + std::generic_category().message(code));
}

// Throws EBADF for a descriptor that is not open.
Descriptor openTaskLink(Viewpoint viewpoint, const std::string& link) {
  const int tid = viewpoint.tid;
  Descriptor file(::open(taskLink(tid, link).c_str(), kHandle));
  if (file) {
    return file;
  }
  const int code = errno;
  // With hidepid, all of a non-dumpable thread's directory is missing.
  if (code == ENOENT && link.starts_with("fd/") &&
      ::faccessat(AT_FDCWD, taskLink(tid, "fd").c_str(), F_OK, AT_EACCESS) == 0) {
    fail(EBADF, Blame::Program);
  }
  if (link == "root" && (viewpoint.inheritsOurRoot || (code == EACCES && mustShareOurRoot(tid)))) {
    file = Descriptor(::open("/", kHandle));
  }
  if (!file) {
    fail(code, Blame::Monitor);
  }
  return file;
}

// The name in one call, where the link's text can be taken as it stands.
std::optional<std::string> plainLinkText(int tid, const std::string& link) {
  std::optional<std::string> text = readLinkText(AT_FDCWD, taskLink(tid, link).c_str());
  return text && !text->ends_with(kDeletedMark) ? text : std::nullopt;
}

// One lookup. The kernel takes each step, from a descriptor, and is never left to follow a link's
// text or to climb past the root, since it would do either as the monitor.
class Walker {
 public:
  Walker(Viewpoint viewpoint, const PathQuery& query, WalkNeeds needs)
      : viewpoint_(viewpoint),
        query_(query),
        needsError_(needs >= WalkNeeds::Error),
        needsHandle_(needs == WalkNeeds::Handle || needs == WalkNeeds::Steps),
        sharesOurRoot_(viewpoint.sharesOurRoot && !query.directoryIsRoot &&
                       needs != WalkNeeds::Steps),
        followLast_(query.followLast || (query.path.ends_with('/') && !query.namesEntry)),
        recorder_(needs == WalkNeeds::Steps ? std::optional(StepRecorder()) : std::nullopt),
        rest_(query.path) {}

  PathWalk run() && {
    Resolution& resolution = walk_.resolution;
    try {
      start();
      while (!rest_.empty()) {
        step();
        if (recorder_) {
          recorder_->arrive(path_, missing_ > 0 ? -1 : here_.get(), rest_);
        }
      }
      resolution.facts = finalFacts();
      resolution.facts.isUnlinked = endsUnlinked_;
      // A trailing slash asks for a directory, and mounts one. Only a leap shows it to the kernel.
      walk_.isPlainlyPresent =
          isPlain() && !hasMissed_ && (hasLeapt_ || !query_.path.ends_with('/'));
    } catch (const ArgumentError& error) {
      resolution.error = error.code();
      walk_.monitorFailed = error.blame() == Blame::Monitor;
      appendComponents(path_, rest_);
    }
    walk_.passesLink = links_ > 0;
    resolution.path = std::move(path_);
    if (resolution.entry.empty()) {
      resolution.entry = resolution.path;
      resolution.entryFacts = resolution.facts;
    }
    if (recorder_) {
      walk_.steps = std::move(*recorder_).finish(query_, resolution, followLast_);
    }
    return std::move(walk_);
  }

 private:
  void start() {
    if (startsAtRoot(query_)) {
      path_ = "/";
    }
    if (query_.path.empty() && !query_.emptyNamesDirectory) {
      fail(ENOENT, Blame::Program);
    }
    if (query_.path.size() >= PATH_MAX) {
      fail(ENAMETOOLONG, Blame::Program);
    }
    if (startsAtRoot(query_)) {
      jumpToRoot();
      return;
    }
    if (hasDescriptor(query_)) {
      noteOwner(viewpoint_.tid);
    }
    if (viewpoint_.start >= 0) {
      jumpTo(Descriptor(::fcntl(viewpoint_.start, F_DUPFD_CLOEXEC, 0)));
    } else if (!sharesOurRoot_ || viewpoint_.checksMounts || !peek()) {
      walk_.lacksStart = true;
      Descriptor directory = openTaskLink(viewpoint_, directoryLink(query_));
      walk_.lacksStart = false;
      jumpTo(std::move(directory));
    }
  }

  // A bare name in two calls, through the thread's link to its directory.
  bool peek() {
    if (rest_.empty() || rest_.find('/') != kNone || rest_ == "." || rest_ == "..") {
      return false;
    }
    const std::string link = directoryLink(query_);
    std::optional<std::string> directory = plainLinkText(viewpoint_.tid, link);
    if (!directory || !directory->starts_with('/')) {
      return false;
    }
    const std::string name = taskLink(viewpoint_.tid, link).append("/").append(rest_);
    return arrive(*directory, inspect(AT_FDCWD, name));
  }

  // These two fill in the walk's `status`, or leave the cause in errno.
  bool inspect(Descriptor handle) {
    // The handle that it replaces closes without an error, and so leaves errno alone.
    walk_.handle = std::move(handle);
    return walk_.handle && ::fstat(walk_.handle.get(), &walk_.status) == 0;
  }

  bool inspect(int from, const std::string& name) {
    return needsHandle_ ? inspect(Descriptor(::openat(from, name.c_str(), kHandle | O_NOFOLLOW)))
                        : ::fstatat(from, name.c_str(), &walk_.status, AT_SYMLINK_NOFOLLOW) == 0;
  }

  [[nodiscard]] bool isPlain() const { return !hasPassedProcfs_ && !path_.starts_with("/proc/"); }

  // Ends the walk with what an inspection of all of the rest has found, if that settles it.
  bool arrive(const std::string& from, bool isFound) {
    if (isFound ? S_ISLNK(walk_.status.st_mode) && followLast_ : errno != ENOENT || needsError_) {
      return false;
    }
    path_ = from;
    appendComponents(path_, std::exchange(rest_, {}));
    if (isFound) {
      lastFacts_ = factsOf(walk_.status);
    } else {
      acceptMissing(ENOENT);
    }
    return true;
  }

  [[nodiscard]] Descriptor openRoot() const {
    return openTaskLink(viewpoint_, query_.directoryIsRoot ? directoryLink(query_) : "root");
  }

  // Our own root is opened only if the stride from it fails.
  void jumpToRoot() {
    path_ = "/";
    if (sharesOurRoot_) {
      here_.reset();
    } else {
      jumpTo(openRoot());
    }
  }

  void jumpTo(Descriptor file) {
    bool hasLostName = false;
    path_ = nameOpenFile(file.get(), viewpoint_.tid, &hasLostName);
    // Only now, since it may have been detached just before we read the name.
    if (viewpoint_.checksMounts && path_.starts_with('/') &&
        !isMounted(file.get(), viewpoint_.tid)) {
      walk_.meetsDetachedFile = true;
      fail(EACCES, Blame::Monitor);
    }
    endsUnlinked_ = hasLostName && rest_.empty();
    here_ = std::move(file);
  }

  void step() {
    if (!recorder_ && std::exchange(mayStride_, false)) {
      stride();
      if (rest_.empty()) {
        return;
      }
    }
    if (!here_) {
      here_ = Descriptor(::open("/", kHandle));
      if (!here_) {
        fail(errno, Blame::Monitor);
      }
    }
    const std::string name(takeComponent(rest_));
    if (name.empty() || name == ".") {
      rest_.remove_prefix(leadingDots(rest_));
      // The next step would fail in the same way, if there were one.
      if (rest_.empty() && missing_ == 0) {
        moveTo(".");
      }
    } else if (name == "..") {
      climb();
    } else {
      appendComponents(path_, name);
      if (recorder_) {
        record(name);
      } else if (missing_ > 0) {
        ++missing_;
      } else if (rest_.empty()) {
        lookAtLast(name);
      } else {
        descend(name);
      }
    }
  }

  // The common case in one call: every directory up to the last component, if none is a link.
  // After a failure, an old kernel's ENOSYS included, single steps find the cause.
  void stride() {
    const std::size_t first = rest_.find_first_not_of('/');
    const std::size_t end = rest_.rfind('/', rest_.find_last_not_of('/'));
    if (first == kNone || end == kNone || end < first) {
      return;
    }
    const std::size_t climb = climbingPart(rest_.substr(0, end));
    if (climb > 0) {
      if (sharesOurRoot_ && strideOver(climb)) {
        stride();
      }
    } else if (!needsError_ && climbingPart(rest_) == 0 && leap()) {
      hasLeapt_ = true;
    } else {
      strideOver(end);
    }
  }

  [[nodiscard]] Descriptor openAhead(std::string_view part, std::uint64_t flags) const {
    const std::string name = (here_ ? "./" : "/") + std::string(part);
    return openHandle(here_ ? here_.get() : AT_FDCWD, name.c_str(), flags, RESOLVE_NO_SYMLINKS);
  }

  bool strideOver(std::size_t size) {
    Descriptor parent = openAhead(rest_.substr(0, size), O_DIRECTORY);
    if (!parent) {
      return false;
    }
    here_ = std::move(parent);
    appendComponents(path_, rest_.substr(0, size));
    rest_.remove_prefix(size);
    return true;
  }

  // Straight to the end, which does not tell in which directory a name is missing.
  bool leap() { return arrive(path_, inspect(openAhead(rest_, O_NOFOLLOW))); }

  void moveTo(const char* name) {
    Descriptor directory(::openat(here_.get(), name, kHandle | O_DIRECTORY));
    if (!directory) {
      failLookup(errno);
    }
    here_ = std::move(directory);
  }

  void climb() {
    if (missing_ > 0) {
      --missing_;
    } else if (stayAtRoot()) {
      return;
    } else {
      moveTo("..");
    }
    appendComponents(path_, "..");
  }

  // At the root, ".." leads to the root itself or to whatever has since been mounted on it.
  bool stayAtRoot() {
    const std::optional<MountedFile> here = identifyFile(here_.get());
    if (!here) {
      fail(errno, Blame::Monitor);
    }
    if (!rootTop_) {
      Descriptor root = openRoot();
      root_ = identifyFile(root.get());
      if (!root_) {
        fail(errno, Blame::Monitor);
      }
      // openat2(2) gives EAGAIN if anything on the system was renamed meanwhile.
      for (int attempt = 0; attempt < 16 && !rootTop_ && (attempt == 0 || errno == EAGAIN);
           ++attempt) {
        rootTop_ = openHandle(root.get(), "..", O_DIRECTORY, RESOLVE_IN_ROOT);
      }
      if (!rootTop_) {
        rootTop_ = std::move(root);
      }
    }
    if (here != root_ && here != identifyFile(rootTop_.get())) {
      return false;
    }
    here_ = std::exchange(rootTop_, Descriptor());
    return true;
  }

  void descend(const std::string& name) {
    Descriptor next(::openat(here_.get(), name.c_str(), kHandle | O_DIRECTORY | O_NOFOLLOW));
    if (next) {
      here_ = std::move(next);
    } else if (errno != ENOTDIR) {
      acceptMissing(errno);
    } else if (struct stat status{};
               ::fstatat(here_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
      follow(name, status);
    } else {
      failLookup(errno);
    }
  }

  void lookAtLast(const std::string& name) {
    if (inspect(here_.get(), name)) {
      takeLast(name);
    } else {
      acceptMissing(errno);
    }
  }

  void takeLast(const std::string& name) {
    const struct stat& status = walk_.status;
    if (!S_ISLNK(status.st_mode) || !followLast_) {
      lastFacts_ = factsOf(status);
      return;
    }
    if (walk_.resolution.entry.empty()) {
      walk_.resolution.entry = path_;
      walk_.resolution.entryFacts = factsOf(status);
    }
    follow(name, status);
  }

  // As descend() and lookAtLast(), but all that is learnt of the entry comes from one handle.
  void record(const std::string& name) {
    if (missing_ > 0) {
      ++missing_;
      recorder_->add(path_, -1, -1, {}, rest_);
      return;
    }
    // Only an open that asks for a directory mounts one.
    Descriptor directory(
        rest_.empty() ? -1
                      : ::openat(here_.get(), name.c_str(), kHandle | O_DIRECTORY | O_NOFOLLOW));
    const bool isFound = directory ? inspect(std::move(directory)) : inspect(here_.get(), name);
    const int cause = errno;
    recorder_->add(path_, here_.get(), walk_.handle.get(),
                   isFound ? factsOf(walk_.status) : FileFacts{}, rest_);
    if (!isFound) {
      acceptMissing(cause);
    } else if (rest_.empty()) {
      takeLast(name);
    } else if (S_ISDIR(walk_.status.st_mode)) {
      here_ = std::move(walk_.handle);
    } else {
      follow(name, walk_.status);
    }
  }

  // A missing name can only become a file or an empty directory before the kernel looks. On procfs
  // it can become a link to anywhere.
  void acceptMissing(int code) {
    if (code != ENOENT || ((needsError_ || climbingPart(rest_) > 0) && isOnProcfs(here_.get()))) {
      failLookup(code);
    }
    missing_ = 1;
    walk_.isPlainlyAbsent |= !std::exchange(hasMissed_, true) && isPlain();
  }

  void follow(const std::string& name, const struct stat& status) {
    if (!S_ISLNK(status.st_mode)) {
      fail(ENOTDIR, Blame::Program);
    }
    if (++links_ > kMaxLinks) {
      fail(ELOOP, Blame::Program);
    }
    // The plain links of procfs, such as "mounts", have all permissions and their text's length.
    const bool looksPlain = (status.st_mode & ACCESSPERMS) == ACCESSPERMS && status.st_size > 0;
    Descriptor link;
    if (recorder_) {
      recorder_->follow();
      link = std::move(walk_.handle);
    } else if (!looksPlain) {
      link = Descriptor(::openat(here_.get(), name.c_str(), kHandle | O_NOFOLLOW));
    }
    if (!looksPlain && !link) {
      failLookup(errno);
    }
    if (!looksPlain && isOnProcfs(link.get())) {
      followProcfsLink(link.get(), name);
    } else if (const std::optional<std::string> text =
                   link ? readLinkText(link.get(), "") : readLinkText(here_.get(), name.c_str())) {
      followText(*text);
    } else {
      failLookup(errno == EINVAL ? ENOTDIR : errno);  // it may be a link no longer
    }
    mayStride_ = true;
  }

  void followProcfsLink(int link, const std::string& name) {
    hasPassedProcfs_ = true;
    // A link that is itself a mount has lost the directory that says whose it is.
    const std::optional<MountedFile> linkFile = identifyFile(link);
    const std::optional<MountedFile> directory = identifyFile(here_.get());
    if (!linkFile || !directory || linkFile->mount != directory->mount) {
      fail(EACCES, Blame::Monitor);
    }
    if (name == "self" || name == "thread-self") {
      followText(selfLinkText(here_.get(), viewpoint_, name != "self"));
      return;
    }
    // A magic link leads to an open file, whatever its text says; see symlink(7).
    const int owner = magicLinkOwner(here_.get(), viewpoint_).value_or(0);
    noteOwner(owner);
    const bool isMapping = name.find('-') != kNone;
    walk_.passesUnsteadyLink |= isMapping || (owner != viewpoint_.tid && owner != viewpoint_.pid);
    Descriptor target(::openat(here_.get(), name.c_str(), kHandle));
    if (!target) {
      failLookup(errno);
    }
    jumpTo(std::move(target));
  }

  void followText(const std::string& text) {
    if (text.empty()) {
      fail(ENOENT, Blame::Program);
    }
    expanded_ = text + "/" + std::string(rest_);
    rest_ = expanded_;
    if (text.starts_with('/')) {
      jumpToRoot();
    } else {
      appendComponents(path_, "..");
    }
  }

  FileFacts finalFacts() {
    if (missing_ > 0 || lastFacts_.exists) {
      return lastFacts_;
    }
    if (::fstat(here_.get(), &walk_.status) != 0) {
      failLookup(errno);
    }
    walk_.handle = std::move(here_);
    return factsOf(walk_.status);
  }

  void noteOwner(int tid) {
    if (std::ranges::count(walk_.descriptorOwners, tid) == 0) {
      walk_.descriptorOwners.push_back(tid);
    }
  }

  [[noreturn]] void failLookup(int code) const {
    const bool ourLimit = code == EMFILE || code == ENFILE || code == ENOMEM ||
                          (code == EACCES && maySearchMoreThanUs(viewpoint_.tid, here_.get()));
    fail(code, ourLimit ? Blame::Monitor : Blame::Program);
  }

  Viewpoint viewpoint_;
  PathQuery query_;
  bool needsError_;
  bool needsHandle_;
  bool sharesOurRoot_;
  bool followLast_;
  std::optional<StepRecorder> recorder_;
  PathWalk walk_;

  std::string_view rest_;  // still to walk; lies in the query or in `expanded_`
  std::string expanded_;
  std::string path_;  // of what has been walked
  Descriptor here_;   // the last directory on `path_` that exists, or a magic link's target
  int missing_ = 0;   // how many components at the end of `path_` do not exist
  FileFacts lastFacts_;
  int links_ = 0;
  bool hasMissed_ = false;
  bool hasLeapt_ = false;
  bool hasPassedProcfs_ = false;
  bool mayStride_ = true;
  bool endsUnlinked_ = false;

  std::optional<MountedFile> root_;  // this and `rootTop_` are fetched by the first ".."
  Descriptor rootTop_;
};

}  // namespace

PathWalk resolvePath(Viewpoint viewpoint, const PathQuery& query, WalkNeeds needs) {
  return Walker(viewpoint, query, needs).run();
}

std::string joinedPath(std::string directory, std::string_view name) {
  appendComponents(directory, name);
  return directory;
}

std::string absolutePath(Viewpoint viewpoint, const PathQuery& query) {
  if (climbingPart(query.path) == 0 && (!query.path.empty() || query.emptyNamesDirectory)) {
    if (auto path = startsAtRoot(query) && viewpoint.sharesOurRoot
                        ? "/"
                        : plainLinkText(viewpoint.tid,
                                        startsAtRoot(query) ? "root" : directoryLink(query))) {
      return joinedPath(std::move(*path), query.path);
    }
  }
  PathQuery unfollowed = query;
  unfollowed.followLast = false;
  unfollowed.namesEntry = true;
  return resolvePath(viewpoint, unfollowed).resolution.path;
}

std::string descriptorPath(Viewpoint viewpoint, int fd) {
  if (fd < 0) {
    return "";
  }
  const std::string link = "fd/" + std::to_string(fd);
  if (std::optional<std::string> path = plainLinkText(viewpoint.tid, link)) {
    return std::move(*path);
  }
  try {
    return nameOpenFile(openTaskLink(viewpoint, link).get(), viewpoint.tid);
  } catch (const ArgumentError& error) {
    if (error.code() != EBADF) {
      throw;
    }
    return "";
  }
}

}  // namespace chaperone
