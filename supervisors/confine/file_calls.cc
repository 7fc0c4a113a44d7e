// The calls that use files by name, or change them through a descriptor.

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>

#include "judge.h"
#include "paths.h"

namespace confine {
namespace {

using namespace chaperone;

enum class Use : std::uint8_t {
  Open,
  Enter,
  Run,
  Inspect,
  Truncate,
  Alter,
  Make,
  Remove,
  Rename,
  Link
};

struct FileCall {
  Sys id;
  Use use;
};

// Looking a name up is free, as under Landlock: stat, access, readlink, chdir and O_PATH. The last
// two must still get no hold on what belongs to a process outside.
constexpr auto kFileCalls = std::to_array<FileCall>({
    {Sys::open, Use::Open},
    {Sys::openat, Use::Open},
    {Sys::openat2, Use::Open},
    {Sys::creat, Use::Open},
    {Sys::chdir, Use::Enter},
    {Sys::execve, Use::Run},
    {Sys::execveat, Use::Run},
    {Sys::getxattr, Use::Inspect},
    {Sys::lgetxattr, Use::Inspect},
    {Sys::getxattrat, Use::Inspect},
    {Sys::listxattr, Use::Inspect},
    {Sys::llistxattr, Use::Inspect},
    {Sys::listxattrat, Use::Inspect},
    {Sys::inotify_add_watch, Use::Inspect},
    {Sys::file_getattr, Use::Inspect},
    {Sys::truncate, Use::Truncate},
    {Sys::chmod, Use::Alter},
    {Sys::fchmod, Use::Alter},
    {Sys::fchmodat, Use::Alter},
    {Sys::fchmodat2, Use::Alter},
    {Sys::chown, Use::Alter},
    {Sys::lchown, Use::Alter},
    {Sys::fchown, Use::Alter},
    {Sys::fchownat, Use::Alter},
    {Sys::utime, Use::Alter},
    {Sys::utimes, Use::Alter},
    {Sys::futimesat, Use::Alter},
    {Sys::utimensat, Use::Alter},
    {Sys::file_setattr, Use::Alter},
    {Sys::setxattr, Use::Alter},
    {Sys::lsetxattr, Use::Alter},
    {Sys::fsetxattr, Use::Alter},
    {Sys::setxattrat, Use::Alter},
    {Sys::removexattr, Use::Alter},
    {Sys::lremovexattr, Use::Alter},
    {Sys::fremovexattr, Use::Alter},
    {Sys::removexattrat, Use::Alter},
    {Sys::mkdir, Use::Make},
    {Sys::mkdirat, Use::Make},
    {Sys::mknod, Use::Make},
    {Sys::mknodat, Use::Make},
    {Sys::symlink, Use::Make},
    {Sys::symlinkat, Use::Make},
    {Sys::rmdir, Use::Remove},
    {Sys::unlink, Use::Remove},
    {Sys::unlinkat, Use::Remove},
    {Sys::rename, Use::Rename},
    {Sys::renameat, Use::Rename},
    {Sys::renameat2, Use::Rename},
    {Sys::link, Use::Link},
    {Sys::linkat, Use::Link},
});

// What any process may see of one outside the tree. The kernel's own line is the right to trace.
constexpr std::array<std::string_view, 9> kPublicProcessFiles{
    "cgroup", "cmdline", "comm", "limits", "oom_score", "stat", "statm", "status", "task"};

constexpr std::int64_t kSetId = S_ISUID | S_ISGID;

struct File {
  std::string path;
  FileFacts facts;
  bool isSpelledInFull = false;

  [[nodiscard]] bool isDirectory() const { return S_ISDIR(facts.mode); }
  [[nodiscard]] bool isLink() const { return S_ISLNK(facts.mode); }
};

std::uint8_t indexOf(Sys id, std::string_view name) {
  const auto args = callInfo(id).args;
  return static_cast<std::uint8_t>(std::ranges::find(args, name, &ArgInfo::name) - args.begin());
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
  explicit FileJudge(Hearing& hearing) : hearing_(hearing), files_(hearing.sandbox.files) {}

  void judge(Use use) {
    const Sys id = hearing_.call.id();
    const File file = subject(0, use == Use::Inspect || use == Use::Truncate || use == Use::Alter);
    switch (use) {
      case Use::Open:
        return open(file);
      case Use::Enter:
        return;
      case Use::Run:
        return require(file, kMayRead);
      case Use::Inspect:
        return inspect(file);
      case Use::Truncate:
        return require(file, kMayWrite);
      case Use::Alter:
        // An access control list is another way to set a file's mode.
        checkMode(hearing_.call.findArg("name") ? file.facts.mode : optional("mode"),
                  file.isDirectory());
        return require(file, kMayArrange);
      case Use::Make:
        if (id == Sys::mkdir || id == Sys::mkdirat) {
          return make(file, S_IFDIR, (optional("mode") & ACCESSPERMS) == S_IRWXU);
        }
        checkMode(optional("mode"), false);
        return make(file, id == Sys::symlink || id == Sys::symlinkat ? S_IFLNK : nodeType(), false);
      case Use::Remove:
        return changeEntry(file);
      case Use::Rename:
        return rename(file, subject(1));
      case Use::Link:
        return link(file, subject(1));
    }
  }

  void make(const File& file, std::uint32_t type, bool isExclusive) {
    if (file.facts.exists) {
      hearing_.verdict.answer = -EEXIST;
      return;
    }
    const std::size_t before = denials().size();
    arrive(file, type);
    for (std::size_t i = before; i < denials().size(); ++i) {
      denials()[i].isExclusive = isExclusive;
    }
  }

 private:
  std::vector<Denial>& denials() { return hearing_.verdict.denials; }

  std::int64_t optional(std::string_view name) {
    const auto index = hearing_.call.findArg(name);
    return index ? hearing_.integer(*index) : 0;
  }

  // To mknod(2), no type means a regular file.
  std::uint32_t nodeType() {
    const auto type = static_cast<std::uint32_t>(optional("mode") & S_IFMT);
    return type != 0 ? type : S_IFREG;
  }

  // The call's first or second path; its descriptor if it takes no path.
  File subject(int skipped, bool isUnfenced = false) {
    const auto args = hearing_.call.info().args;
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (args[i].kind == ArgKind::Path && skipped-- == 0) {
        const Path name = hearing_.call.arg<Path>(i);
        const Path path = isUnfenced ? hearing_.lockedToFile(name) : hearing_.locked(name);
        if (path.passesOutsider()) {
          hearing_.forbid("the name leads through a process outside the sandbox", EACCES);
        }
        entry_ = path.entry();
        return {path.resolved(), path.facts(), path.get().starts_with('/')};
      }
    }
    const Integer fd = hearing_.locked(hearing_.call.arg<Integer>(0));
    const auto open = hearing_.runtime.descriptor(static_cast<int>(fd.get()));
    if (!open.facts.exists) {
      hearing_.verdict.answer = -EBADF;
    }
    return {open.path, open.facts};
  }

  void deny(const File& file, Word word, const std::string& message) {
    denials().push_back({.message = message + " " + file.path,
                         .remedy = Rule{word, file.path},
                         .isHarmless = isHarmless(file.path, word),
                         .isNew = !file.facts.exists,
                         .isSpelledInFull = file.isSpelledInFull});
  }

  bool refuseFor(const Rule* rule, const std::string& path, int error = EACCES) {
    if (rule != nullptr) {
      hearing_.forbid(path + " is kept from the command by " + rule->asOption(), error);
    }
    return rule != nullptr;
  }

  bool belongsToOutsider(const std::string& path) {
    if (!isWithin(path, "/proc")) {
      return false;
    }
    const std::vector<std::string> names = splitAt(path, '/');
    const auto pid = names.size() > 3 ? parseNumber(names[2], INT_MAX) : std::nullopt;
    return pid && !isPublicProcessFile(path) && !hearing_.isInTree(*pid);
  }

  // True if no grant could help.
  bool isOffLimits(const std::string& path, bool changes) {
    if (refuseFor(files_.findDeny(path), path) || refuseFor(files_.findDeny(entry_), entry_)) {
      return true;
    }
    if (changes && files_.isGuarded(path)) {
      hearing_.forbid("Chaperone relies on " + path + ", so no rule can make it writable", EACCES);
      return true;
    }
    if (belongsToOutsider(path)) {
      hearing_.forbid(path + " belongs to a process outside the sandbox", EACCES, !changes);
      return true;
    }
    return false;
  }

  // Where the call would be allowed anyway, the kernel gives its own, more exact error.
  void answerMissing(const File& file, FileRights needed) {
    if ((needed & ~files_.rightsOn(file.path)) != 0 || files_.findDeny(file.path) != nullptr ||
        files_.findDeny(entry_) != nullptr || files_.isGuarded(file.path) ||
        files_.leadsToGuarded(file.path)) {
      hearing_.verdict.answer = -ENOENT;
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
      hearing_.forbid(file.path + " may belong to a process outside the sandbox", EACCES);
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
    if (denials().size() > before && hearing_.call.id() != Sys::inotify_add_watch) {
      denials().back().error = EOPNOTSUPP;
      denials().back().isHarmless = true;
    }
  }

  // Whoever ran the file later would lend it the rights of this user.
  void checkMode(std::int64_t mode, bool isDirectory) {
    if (!isDirectory && (mode & kSetId) != 0) {
      hearing_.forbid("may not make a set-uid or set-gid file");
    }
  }

  void open(const File& file) {
    std::int64_t flags = O_WRONLY | O_CREAT | O_TRUNC;
    std::int64_t mode = optional("mode");
    if (hearing_.call.id() == Sys::openat2) {
      const open_how how = hearing_.locked(hearing_.call.arg<Struct<open_how>>(2)).get();
      flags = static_cast<std::int64_t>(how.flags);
      mode = static_cast<std::int64_t>(how.mode);
    } else if (hearing_.call.id() != Sys::creat) {
      flags = optional("flags");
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
      hearing_.verdict.answer = (flags & O_DIRECTORY) != 0 ? -ENOTDIR : -ELOOP;
    } else if (file.facts.exists && !file.isDirectory() && (flags & O_DIRECTORY) != 0) {
      hearing_.verdict.answer = -ENOTDIR;
    } else {
      openExisting(file, flags);
    }
  }

  void openExisting(const File& file, std::int64_t flags) {
    const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
    if (file.isDirectory() && (writes || (flags & O_CREAT) != 0)) {
      hearing_.verdict.answer = -EISDIR;
      return;
    }
    // Landlock asks for no right to open with mode 3, and before ABI 3 for none to truncate.
    if (file.facts.exists && writes && (flags & O_ACCMODE) != O_WRONLY &&
        (flags & O_ACCMODE) != O_RDWR) {
      subject(0, true);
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
      hearing_.forbid("may not replace " + path + ", which leads to a file of Chaperone's", EACCES);
    }
    return files_.leadsToGuarded(path);
  }

  // Under another name, it could take in denied files, which the monitor would then clear away.
  bool leadsToPrivateDirectory(const std::string& path) {
    const bool leads = files_.hasDenyRules() && isWithin(hearing_.sandbox.directory.path(), path);
    if (leads) {
      hearing_.forbid("may not move " + path + ", which is or holds the private directory", EACCES);
    }
    return leads;
  }

  // A file of this type gets the name.
  void arrive(const File& file, std::uint32_t type, bool isEmpty = true) {
    entry_ = file.path;
    if (!file.path.starts_with('/') || isOffLimits(file.path, true) ||
        ((!S_ISDIR(type) || !isEmpty) && isPinned(file.path)) ||
        (S_ISLNK(type) && refuseFor(files_.findDenyThrough(file.path), file.path))) {
      return;
    }
    if (!file.facts.exists && !files_.mayChangeEntry(file.path)) {
      if (!statusOf(parentOf(file.path)) && errno == ENOENT) {
        hearing_.verdict.answer = -ENOENT;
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

  // EXDEV makes mv(1) copy instead, file by file and under the rules.
  void move(const File& from, const File& to) {
    arrive(to, from.facts.mode, false);
    if (!from.isDirectory() || !files_.hasDenyRules() ||
        refuseFor(files_.findDenyThatTellsApart(from.path, to.path), from.path + "/...", EXDEV)) {
      return;
    }
    const std::string doomed = privateDirectoryAround(to.path);
    if (!doomed.empty() && !isWithin(from.path, doomed)) {
      hearing_.forbid("denied files in " + from.path + " would go with a private directory", EXDEV);
    }
  }

  void rename(const File& from, const File& to) {
    if (!from.facts.exists) {
      hearing_.verdict.answer = -causeOfAbsence(from);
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
      hearing_.verdict.answer = from.facts.exists ? -EEXIST : -causeOfAbsence(from);
      return;
    }
    entry_ = from.path;
    require(from, kAllRights);
    if (!denials().empty() && denials().back().remedy &&
        (files_.rightsOn(from.path) & kMayRead) != 0) {
      denials().back().error = EXDEV;  // as from Landlock; programs then copy
    }
    arrive(to, from.facts.mode, false);
  }

  Hearing& hearing_;
  FilePolicy& files_;
  std::string entry_;  // the subject's name with its last link unfollowed
};

void addOpens(Subscription& calls, Sys id, const Duties& duties) {
  const std::uint8_t flags = indexOf(id, "flags");
  const auto hasAny = [&](std::int64_t bits) {
    return ArgTest{flags, Compare::NotEqual, 0, static_cast<std::uint64_t>(bits)};
  };
  if (duties.outsiders) {
    calls.add(id);
  } else if (duties.reading) {
    calls.add(id, {{flags, Compare::Equal, 0, O_PATH}});
  } else if (duties.writing) {
    calls.add(id, {hasAny(O_ACCMODE | O_CREAT | O_TRUNC)});
  } else {
    // Landlock asks for no right at all where the access mode is 3.
    calls.add(id, {{flags, Compare::Equal, O_ACCMODE, O_ACCMODE}});
    calls.add(id,
              {hasAny(O_CREAT | kUnnamed), {indexOf(id, "mode"), Compare::NotEqual, 0, kSetId}});
    if (duties.truncation) {
      calls.add(id, {{flags, Compare::Equal, O_TRUNC | O_RDONLY, O_TRUNC | O_ACCMODE}});
    }
  }
}

}  // namespace

void addFileCalls(Subscription& calls, const Duties& duties) {
  for (const auto [id, use] : kFileCalls) {
    const bool isFenced =
        use >= Use::Make || id == Sys::creat || (use == Use::Truncate && !duties.truncation);
    if (id == Sys::open || id == Sys::openat) {
      addOpens(calls, id, duties);
    } else if (use == Use::Enter ? duties.outsiders : duties.writing || !isFenced) {
      calls.add(id);
    } else if (id == Sys::creat || id == Sys::mknod || id == Sys::mknodat) {
      calls.add(id, {{indexOf(id, "mode"), Compare::NotEqual, 0, kSetId}});
    }
  }
}

void judgeFileCall(Hearing& hearing) {
  const auto* found = std::ranges::find(kFileCalls, hearing.call.id(), &FileCall::id);
  if (found != kFileCalls.end()) {
    FileJudge(hearing).judge(found->use);
  }
}

void judgeNewSocketFile(Hearing& hearing, const std::string& path) {
  if (entryStatusOf(path)) {
    hearing.verdict.answer = -EADDRINUSE;
  } else {
    FileJudge(hearing).make({path}, S_IFSOCK, false);
  }
}

}  // namespace confine
