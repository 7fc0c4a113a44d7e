// The calls that use files by name, or change them through a descriptor.

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdio>

#include "file_trees.h"
#include "judge.h"
#include "paths.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr Effect kUnfenced = Effect::NamesInspect | Effect::NamesWatch | Effect::NamesAlter;
constexpr Effect kEntryChanges = Effect::NamesMkdir | Effect::NamesMknod | Effect::NamesSymlink |
                                 Effect::NamesRemove | Effect::NamesRename | Effect::NamesLink;
constexpr Effect kFileEffects = Effect::NamesOpen | Effect::NamesChdir | Effect::NamesRun |
                                Effect::NamesTruncate | kUnfenced | kEntryChanges;

// What any process may see of one outside the tree. The kernel's own line is the right to trace.
constexpr std::array<std::string_view, 9> kPublicProcessFiles{
    "cgroup", "cmdline", "comm", "limits", "oom_score", "stat", "statm", "status", "task"};

constexpr std::int64_t kSetId = S_ISUID | S_ISGID;

struct File {
  std::string path;
  FileFacts facts;
  std::string spelling;

  [[nodiscard]] bool isDirectory() const { return S_ISDIR(facts.mode); }
  [[nodiscard]] bool isLink() const { return S_ISLNK(facts.mode); }
};

std::uint8_t modeArgOf(const CallInfo& call) {
  const auto args = call.args;
  return static_cast<std::uint8_t>(std::ranges::find(args, "mode", &ArgInfo::name) - args.begin());
}

const ArgInfo& firstPathOf(const CallInfo& call) { return call.args[findPath(call).value()]; }

// The call's one effect on files, if its arguments are such that FileJudge can tell what they mean.
Effect useOf(const CallInfo& call) {
  const Effect use = call.effects & kFileEffects;
  if (!std::has_single_bit(static_cast<std::uint64_t>(use))) {
    return Effect::None;
  }
  const auto paths = std::ranges::count(call.args, ArgKind::Path, &ArgInfo::kind);
  const bool hasMode = std::ranges::count(call.args, "mode", &ArgInfo::name) != 0;
  bool fits = paths == (call.has(Effect::NamesRename | Effect::NamesLink) ? 2 : 1);
  if (use == Effect::NamesOpen && fits) {
    const Follow follow = firstPathOf(call).follow;
    fits = call.id == Sys::creat || follow == Follow::OpenHow ||
           (follow == Follow::OpenFlags && hasMode);
  } else if (use == Effect::NamesMknod) {
    fits = fits && hasMode;
  } else if (use == Effect::NamesAlter && paths == 0) {
    fits = !call.args.empty() && call.args[0].meaning == IntMeaning::Descriptor;
  }
  return fits ? use : Effect::None;
}

bool isPublicProcessFile(std::string_view path) {
  return std::ranges::find(kPublicProcessFiles, nameOf(path)) != kPublicProcessFiles.end();
}

// Nothing says whose files such a mount shows: it may be of another PID namespace, or of one
// process's directory.
bool isPrivateOnOtherProcfs(const File& file) {
  struct statfs system{};
  return major(file.facts.device) == 0 && !file.isDirectory() && file.facts.size == 0 &&
         !isWithin(file.path, "/proc") && !isPublicProcessFile(file.path) &&
         ::statfs(parentOf(file.path).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

bool isHarmless(std::string_view path, Word word) {
  if (path.starts_with("/tmp/hsperfdata_")) {
    return true;  // where Java's processes show themselves to its tools
  }
  if (word == Word::Write) {
    return path == "/dev/tty" || path.find("/__pycache__") != std::string_view::npos ||
           isWithin(path, "/var/cache/fontconfig") || isWithin(path, "/proc");
  }
  return path == "/dev/tty" || isWithin(path, "/sys/fs") || isWithin(path, "/sys/kernel/mm") ||
         isWithin(path, "/sys/devices/system") || isWithin(path, "/run/systemd");
}

// For a call that must not reach the kernel, since the program could make the file meanwhile.
int causeOfAbsence(const File& file) {
  if (nameOf(file.path).size() > NAME_MAX) {
    return ENAMETOOLONG;
  }
  const bool isBadPath = !entryStatusOf(file.path) && (errno == ENOTDIR || errno == ELOOP);
  return isBadPath ? errno : ENOENT;
}

class FileJudge {
 public:
  explicit FileJudge(CallContext& context) : context_(context), files_(context.sandbox.files) {}

  void judge() {
    const CallInfo& call = context_.call.info();
    const File file = subject(0, call.has(kUnfenced | Effect::NamesTruncate));
    switch (call.effects & kFileEffects) {
      case Effect::NamesOpen:
        return open(file);
      case Effect::NamesChdir:
        return;  // like O_PATH, it only must get no hold on what belongs to a process outside
      case Effect::NamesRun:
        return require(file, kMayRead);
      case Effect::NamesInspect:
      case Effect::NamesWatch:
        return inspect(file);
      case Effect::NamesTruncate:
        return require(file, kMayWrite);
      case Effect::NamesAlter:
        // An access control list is another way to set a file's mode.
        checkMode(context_.call.findArg("name") ? file.facts.mode : optional("mode"),
                  file.isDirectory());
        return require(file, kMayArrange);
      case Effect::NamesMkdir:
        return make(file, S_IFDIR, (optional("mode") & ACCESSPERMS) == S_IRWXU);
      case Effect::NamesMknod:
        checkMode(optional("mode"), false);
        return make(file, nodeType(), false);
      case Effect::NamesSymlink:
        return make(file, S_IFLNK, false);
      case Effect::NamesRemove:
        return changeEntry(file);
      case Effect::NamesRename:
        return rename(file, subject(1));
      case Effect::NamesLink:
        return link(file, subject(1));
      default:
        return context_.forbid("may not call " + std::string(call.name));
    }
  }

  void make(const File& file, std::uint32_t type, bool isExclusive) {
    if (file.facts.exists) {
      context_.verdict.answer = -EEXIST;
      return;
    }
    const std::size_t before = denials().size();
    addEntry(file, type);
    for (std::size_t i = before; i < denials().size(); ++i) {
      denials()[i].isExclusive = isExclusive;
    }
  }

 private:
  std::vector<Denial>& denials() { return context_.verdict.denials; }

  std::int64_t optional(std::string_view name) {
    const auto index = context_.call.findArg(name);
    return index ? context_.integer(*index) : 0;
  }

  // To mknod(2), no type means a regular file.
  std::uint32_t nodeType() {
    const auto type = static_cast<std::uint32_t>(optional("mode") & S_IFMT);
    return type != 0 ? type : S_IFREG;
  }

  // The call's first or second path; its descriptor if it takes no path.
  File subject(int skipped, bool isUnfenced = false) {
    if (const auto index = findPath(context_.call.info(), skipped)) {
      const Path name = context_.call.arg<Path>(*index);
      const Path path = isUnfenced ? context_.lockedToFile(name) : context_.locked(name);
      if (path.passesOutsider()) {
        context_.forbidBecause("the name leads through a process outside the sandbox", EACCES);
      }
      entry_ = path.entry();
      return {path.resolved(), path.facts(), path.get()};
    }
    const Integer fd = context_.locked(context_.call.arg<Integer>(0));
    const auto open = context_.runtime.descriptor(static_cast<int>(fd.get()));
    if (!open.facts.exists) {
      context_.verdict.answer = -EBADF;
    }
    return {open.path, open.facts};
  }

  void deny(const File& file, Word word, const std::string& message) {
    denials().push_back({.message = message + " " + file.path,
                         .remedy = Rule{word, file.path},
                         .isHarmless = isHarmless(file.path, word),
                         .isNew = !file.facts.exists,
                         .spelling = file.spelling});
  }

  bool refuseFor(const Rule* rule, const std::string& path, int error = EACCES) {
    if (rule != nullptr) {
      const char* kept =
          rule->word == Word::Deny ? " is kept from the command by " : " is kept as it is by ";
      context_.forbidBecause(path + kept + rule->asOption(), error);
    }
    return rule != nullptr;
  }

  bool belongsToOutsider(const std::string& path) {
    if (!isWithin(path, "/proc")) {
      return false;
    }
    const std::vector<std::string> names = splitAt(path, '/');
    const auto pid = names.size() > 3 ? parseNumber(names[2], INT_MAX) : std::nullopt;
    return pid && !isPublicProcessFile(path) && !context_.isInTree(*pid);
  }

  // True if no grant could help.
  bool isOffLimits(const std::string& path, bool changes) {
    if (refuseFor(files_.denied().find(path), path) ||
        refuseFor(files_.denied().find(entry_), entry_)) {
      return true;
    }
    if (changes && refuseFor(files_.findReadOnly(path), path)) {
      return true;
    }
    if (changes && files_.isGuarded(path)) {
      context_.forbidBecause("Chaperone relies on " + path + ", so no rule can make it writable",
                             EACCES);
      return true;
    }
    if (belongsToOutsider(path)) {
      context_.forbidBecause(path + " belongs to a process outside the sandbox", EACCES, !changes);
      return true;
    }
    return false;
  }

  // Where the call would be allowed anyway, the kernel gives its own, more exact error.
  void answerMissing(const File& file, FileRights needed) {
    if ((needed & ~files_.rightsOn(file.path)) != 0 || files_.denied().find(file.path) != nullptr ||
        files_.denied().find(entry_) != nullptr || files_.isGuarded(file.path) ||
        files_.findReadOnly(file.path) != nullptr || files_.leadsToGuarded(file.path)) {
      context_.verdict.answer = -ENOENT;
    }
  }

  // A name such as pipe:[7] stands for something that the tree holds already.
  void require(const File& file, FileRights needed) {
    if (!file.path.starts_with('/')) {
      return;
    }
    const bool changes = (needed & ~kReadRights) != 0;
    if (!file.facts.exists) {
      answerMissing(file, needed);
    } else if (isPrivateOnOtherProcfs(file)) {
      context_.forbidBecause(file.path + " may belong to a process outside the sandbox", EACCES);
    } else if (!isOffLimits(file.path, changes) &&
               (needed & ~files_.rightsOn(file.path, file.facts)) != 0) {
      const Word word = changes ? Word::Write : (needed == kMayList ? Word::List : Word::Read);
      deny(file, word,
           changes ? "may not change" : (needed == kMayList ? "may not list" : "may not read"));
    }
  }

  // Programs expect file systems without extended attributes.
  void inspect(const File& file) {
    const std::size_t before = denials().size();
    require(file, file.isDirectory() ? kMayList : kMayRead);
    if (denials().size() > before && context_.call.info().has(Effect::NamesInspect)) {
      denials().back().error = EOPNOTSUPP;
      denials().back().isHarmless = true;
    }
  }

  // Whoever ran the file later would lend it the rights of this user.
  void checkMode(std::int64_t mode, bool isDirectory) {
    if (!isDirectory && (mode & kSetId) != 0) {
      context_.forbid("may not make a set-uid or set-gid file");
    }
  }

  void open(const File& file) {
    std::int64_t flags = O_WRONLY | O_CREAT | O_TRUNC;
    std::int64_t mode = optional("mode");
    const ArgInfo& path = firstPathOf(context_.call.info());
    const auto flagsArg = static_cast<std::uint8_t>(path.flagsArg);
    if (path.follow == Follow::OpenHow) {
      const open_how how = context_.locked(context_.call.arg<Struct<open_how>>(flagsArg)).get();
      flags = static_cast<std::int64_t>(how.flags);
      mode = static_cast<std::int64_t>(how.mode);
    } else if (path.follow == Follow::OpenFlags) {
      flags = context_.integer(flagsArg);
    }
    if ((flags & O_PATH) != 0) {
      return;
    }
    checkMode((flags & (O_CREAT | kUnnamed)) != 0 ? mode : 0, false);
    if ((flags & kUnnamed) != 0) {
      require(file, kAllRights);
      if (!denials().empty() && file.path == P_tmpdir) {
        denials().back().isHarmless = true;  // confine gives tmpfile(3) the private directory
      }
    } else if ((flags & O_CREAT) != 0 && file.path.starts_with('/') &&
               (!file.facts.exists || (flags & O_EXCL) != 0)) {
      make(file, S_IFREG, (flags & O_EXCL) != 0);
    } else if (file.isLink()) {
      context_.verdict.answer = (flags & O_DIRECTORY) != 0 ? -ENOTDIR : -ELOOP;
    } else if (file.facts.exists && !file.isDirectory() && (flags & O_DIRECTORY) != 0) {
      context_.verdict.answer = -ENOTDIR;
    } else {
      openExisting(file, flags);
    }
  }

  void openExisting(const File& file, std::int64_t flags) {
    const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
    if (file.isDirectory() && (writes || (flags & O_CREAT) != 0)) {
      context_.verdict.answer = -EISDIR;
      return;
    }
    // Landlock asks for no right to open with mode 3, and before ABI 3 for none to truncate.
    if (file.facts.exists && writes && (flags & O_ACCMODE) != O_WRONLY &&
        (flags & O_ACCMODE) != O_RDWR) {
      subject(0, true);
    }
    if (std::optional<TrackedSecrets>& tracked = context_.sandbox.trackedSecrets;
        !writes && tracked && tracked->letsRead(files_, context_.runtime.executable(), file.path)) {
      return;
    }
    const FileRights reading = file.isDirectory() ? kMayList : kMayRead;
    require(file, ((flags & O_ACCMODE) != O_WRONLY ? reading : 0) | (writes ? kMayWrite : 0));
  }

  void changeEntry(const File& file) {
    entry_ = file.path;
    if (!file.facts.exists) {
      answerMissing(file, kAllRights);
    } else if (!isOffLimits(file.path, true) && !isPinned(file.path) &&
               !leadsToPrivateDirectory(file.path) && !files_.mayChangeEntry(file.path)) {
      // A rule for a directory does not cover its entry.
      deny(file, Word::Write, "may not remove");
      denials().back().remedy->value = S_ISREG(file.facts.mode) ? file.path : parentOf(file.path);
    }
  }

  bool isPinned(const std::string& path) {
    if (files_.leadsToGuarded(path)) {
      context_.forbid("may not replace " + path + ", which leads to a file of Chaperone's", EACCES);
    }
    return files_.leadsToGuarded(path);
  }

  // Under another name, it could take in denied files, which the monitor would then clear away.
  bool leadsToPrivateDirectory(const std::string& path) {
    const bool leads =
        !files_.denied().empty() && isWithin(context_.sandbox.directory.path(), path);
    if (leads) {
      context_.forbid("may not move " + path + ", which is or holds the private directory", EACCES);
    }
    return leads;
  }

  // A file of this type gets the name.
  void addEntry(const File& file, std::uint32_t type, bool isEmpty = true) {
    entry_ = file.path;
    if (!file.path.starts_with('/') || isOffLimits(file.path, true) ||
        ((!S_ISDIR(type) || !isEmpty) && isPinned(file.path)) ||
        (S_ISLNK(type) && (refuseFor(files_.denied().findThrough(file.path), file.path) ||
                           refuseFor(files_.readOnly().findThrough(file.path), file.path)))) {
      return;
    }
    if (!file.facts.exists && !files_.mayChangeEntry(file.path)) {
      if (!statusOf(parentOf(file.path)) && errno == ENOENT) {
        context_.verdict.answer = -ENOENT;
        return;
      }
      if (S_ISDIR(type) && isEmpty && files_.mayMake(file.path)) {
        return;
      }
      files_.claim(file.path);
    }
    // The next run would follow a link in the place of its output, and grant the target. A FIFO
    // there would hang whoever opens the output.
    const bool isSpecial = !S_ISREG(type) && !S_ISDIR(type) && !S_ISSOCK(type);
    const bool needsDirectory = isSpecial || (file.facts.exists && !S_ISREG(file.facts.mode));
    if (isSpecial ? (files_.rightsOn(parentOf(file.path)) & kMayArrange) == 0
                  : !files_.mayChangeEntry(file.path)) {
      deny(file, Word::Write, file.facts.exists ? "may not replace" : "may not create");
      if (needsDirectory) {
        denials().back().remedy->value = parentOf(file.path);
        denials().back().isNew = false;
      }
    }
  }

  // With EXDEV, mv(1) would take all the other files away from one that must stay.
  bool movesReadOnlyFile(const std::string& from, const std::string& to) {
    const GlobRules& rules = files_.readOnly();
    if (rules.empty()) {
      return false;
    }
    const bool isWhole =
        visitTree(from, [&](const std::string& name, const struct statx& /*file*/) {
          const std::string path = joinPath(from, name);
          return !refuseFor(files_.findReadOnly(path), path);
        });
    if (!isWhole && denials().empty()) {
      context_.forbidBecause("cannot tell whether " + from + " holds a read-only file", EXDEV);
    }
    return !isWhole || refuseFor(rules.findThatTellsApart(from, to), from + "/...", EXDEV);
  }

  // EXDEV makes mv(1) copy instead, file by file and under the rules.
  void move(const File& from, const File& to) {
    addEntry(to, from.facts.mode, false);
    if (from.isDirectory() && movesReadOnlyFile(from.path, to.path)) {
      return;
    }
    if (!from.isDirectory() || files_.denied().empty() ||
        refuseFor(files_.denied().findThatTellsApart(from.path, to.path), from.path + "/...",
                  EXDEV)) {
      return;
    }
    const std::string doomed = privateDirectoryAround(to.path);
    if (!doomed.empty() && !isWithin(from.path, doomed)) {
      context_.forbidBecause("denied files in " + from.path + " would go with a private directory",
                             EXDEV);
    }
  }

  void rename(const File& from, const File& to) {
    if (!from.facts.exists) {
      context_.verdict.answer = -causeOfAbsence(from);
      return;
    }
    changeEntry(from);
    move(from, to);
    if ((optional("flags") & RENAME_EXCHANGE) != 0) {
      changeEntry(to);
      move(to, from);
    }
  }

  // The new name has the rights of its directory, so the old one must have them already.
  void link(const File& from, const File& to) {
    if (!from.facts.exists || to.facts.exists) {
      context_.verdict.answer = from.facts.exists ? -EEXIST : -causeOfAbsence(from);
      return;
    }
    entry_ = from.path;
    require(from, kAllRights);
    if (!denials().empty() && denials().back().remedy &&
        (files_.rightsOn(from.path) & kMayRead) != 0) {
      denials().back().error = EXDEV;  // as from Landlock; programs then copy
    }
    addEntry(to, from.facts.mode, false);
  }

  CallContext& context_;
  FilePolicy& files_;
  std::string entry_;  // the subject's name with its last link unfollowed
};

void addOpens(Subscription& calls, const CallInfo& call, const MonitorChecks& checks) {
  const Sys id = call.id;
  const auto flags = static_cast<std::uint8_t>(firstPathOf(call).flagsArg);
  const auto hasAny = [&](std::int64_t bits) {
    return ArgTest{flags, Compare::NotEqual, 0, static_cast<std::uint64_t>(bits)};
  };
  if (checks.outsiders) {
    calls.add(id);
  } else if (checks.reading) {
    calls.add(id, {{flags, Compare::Equal, 0, O_PATH}});
  } else if (checks.writing) {
    calls.add(id, {hasAny(O_ACCMODE | O_CREAT | O_TRUNC)});
  } else {
    // Landlock asks for no right at all where the access mode is 3.
    calls.add(id, {{flags, Compare::Equal, O_ACCMODE, O_ACCMODE}});
    calls.add(id, {hasAny(O_CREAT | kUnnamed), {modeArgOf(call), Compare::NotEqual, 0, kSetId}});
    if (checks.truncation) {
      calls.add(id, {{flags, Compare::Equal, O_TRUNC | O_RDONLY, O_TRUNC | O_ACCMODE}});
    }
  }
}

}  // namespace

void addFileCalls(Subscription& calls, const MonitorChecks& checks) {
  for (const CallInfo& call : callTable()) {
    const Effect use = useOf(call);
    if (use == Effect::None) {
      continue;
    }
    const bool isFenced = call.has(kEntryChanges) || call.id == Sys::creat ||
                          (use == Effect::NamesTruncate && !checks.truncation);
    if (use == Effect::NamesOpen && firstPathOf(call).follow == Follow::OpenFlags) {
      addOpens(calls, call, checks);
    } else if (use == Effect::NamesChdir ? checks.outsiders : checks.writing || !isFenced) {
      calls.add(call.id);
    } else if (use == Effect::NamesOpen || use == Effect::NamesMknod) {
      calls.add(call.id, {{modeArgOf(call), Compare::NotEqual, 0, kSetId}});
    }
  }
}

Judge fileJudgeFor(const CallInfo& call) {
  if (const Effect use = useOf(call); use != Effect::None) {
    return {use, [](CallContext& context) { FileJudge(context).judge(); }};
  }
  // The tree may enter a directory that it holds already.
  return {findPath(call) ? Effect::None : Effect::NamesChdir};
}

void addRemovalResults(Subscription& exits, const FilePolicy& files) {
  if (files.takesClaims()) {
    exits.add(callsWith(Effect::NamesRemove | Effect::NamesRename));
  }
}

void noteRemoval(const CallContext& context) {
  const Call& call = context.call;
  if (call.info().has(Effect::NamesRemove | Effect::NamesRename) && call.error() == 0) {
    context.sandbox.files.forgetIfGone(call.arg<Path>(findPath(call.info()).value()).resolved());
  }
}

void judgeNewSocketFile(CallContext& context, const std::string& path) {
  if (entryStatusOf(path)) {
    context.verdict.answer = -EADDRINUSE;
  } else {
    FileJudge(context).make({path}, S_IFSOCK, false);
  }
}

}  // namespace confine
