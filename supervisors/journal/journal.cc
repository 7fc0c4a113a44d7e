// Saves what a program is about to change, for `chaperone undo`. docs/undo.md is the guide.

#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <set>

#include "chaperone/plugin.h"
#include "failure.h"
#include "recorder.h"

namespace journal {
namespace {

using namespace chaperone;
using Part = Recorder::Part;

constexpr Effect kMaking = Effect::NamesMkdir | Effect::NamesMknod | Effect::NamesSymlink;
constexpr Effect kRecorded = kMaking | Effect::NamesTruncate | Effect::NamesAlter |
                             Effect::NamesLink | Effect::NamesRename | Effect::NamesRemove |
                             Effect::NamesBind;

// They bring in a descriptor that no open of ours has seen.
constexpr std::array kReceivers{Sys::recvmsg, Sys::recvmmsg, Sys::pidfd_getfd};

// After these, a name of the program's would not be ours; or they change what undo cannot restore.
constexpr std::array kUnrecordable{Sys::chroot, Sys::fchroot, Sys::pivot_root, Sys::setns,
                                   Sys::file_setattr};
constexpr auto kUnrecordableRequests = std::to_array<std::uint32_t>(
    {FS_IOC_SETFLAGS, FS_IOC32_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION, FS_IOC32_SETVERSION,
     FS_IOC_ENABLE_VERITY, FS_IOC_SET_ENCRYPTION_POLICY, BTRFS_IOC_SUBVOL_CREATE,
     BTRFS_IOC_SUBVOL_CREATE_V2, BTRFS_IOC_SNAP_CREATE, BTRFS_IOC_SNAP_CREATE_V2,
     BTRFS_IOC_SNAP_DESTROY, BTRFS_IOC_SNAP_DESTROY_V2});

// Their files are the kernel's controls, and keep nothing.
constexpr auto kPseudoSystems = std::to_array<std::int64_t>(
    {PROC_SUPER_MAGIC, SYSFS_MAGIC, CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, DEVPTS_SUPER_MAGIC,
     DEBUGFS_MAGIC, TRACEFS_MAGIC, SECURITYFS_MAGIC, SELINUX_MAGIC, BINFMTFS_MAGIC});

bool isWithin(const std::string& path, const std::string& tree) {
  return (path + "/").starts_with(tree == "/" ? tree : tree + "/");
}

bool keepsData(const std::string& path) {
  struct statfs system{};
  return path.starts_with('/') &&
         (::statfs(path.substr(0, path.rfind('/') + 1).c_str(), &system) != 0 ||
          std::ranges::count(kPseudoSystems, system.f_type) == 0);
}

std::vector<std::size_t> pathsOf(const CallInfo& call) {
  std::vector<std::size_t> paths;
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    if (call.args[i].kind == ArgKind::Path) {
      paths.push_back(i);
    }
  }
  return paths;
}

struct Run {
  explicit Run(const std::string& directory) : store(directory, Store::Purpose::Run) {}

  Store store;
  Recorder recorder{store};
  const Launch* launch = nullptr;  // until the command has started
  std::set<int> pastLastWord;      // threads
};

class Journal final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"dir", "", "a new or empty directory for what is saved (required)"},
  };

  void configure(Setup& setup) override {
    const std::string& directory = setup.text("dir");
    Launch& launch = setup.launch();
    if (directory.empty()) {
      throw Error("parameter 'dir' is required; name a new directory, as in -p dir=/tmp/undo");
    }
    // Else we would save, and later put back, files that the command may not touch.
    if (!launch.fences.empty() && !launch.needsChangesJudged) {
      throw Error("it must come before confine; use 'chaperone confine --journal DIR'");
    }
    run_ = std::make_shared<Run>(directory);
    run_->store.beginPeriod(setup.startDirectory());
    run_->launch = &launch;
    launch.needsChangesJudged = true;
    launch.trustedFiles.push_back(run_->store.path());
    subscribe(setup);
  }

  // We act when all others have let the call through, so nothing that they refuse is on the record.
  void any_entry(Call& call) override {
    if (!call.isLastWord() && !run_->pastLastWord.contains(tid())) {
      return call.askLastWord();
    }
    run_->pastLastWord.insert(tid());
    run_->recorder.after(tid(), false);  // if a rewrite has brought the call back to us
    try {
      record(call);
    } catch (const Failure& failure) {
      const bool isFull = failure.code() == ENOSPC || failure.code() == EDQUOT;
      abort(isFull ? failure.code() : EACCES,
            std::string("the change could not be undone: ") + failure.what(), {});
    }
    if (!run_->recorder.awaits(tid())) {
      call.skipExit();
    }
  }

  void onVerdict(Call& /*call*/, bool isDenied) override {
    run_->pastLastWord.erase(tid());
    if (isDenied && run_->recorder.awaits(tid())) {
      run_->recorder.after(tid(), false);
    }
  }

  void any_exit(Call& call, Integer& /*result*/) override {
    if (run_->recorder.awaits(tid())) {
      run_->recorder.after(tid(), call.error() == 0);
    }
    if (call.error() == 0 && std::ranges::count(kReceivers, call.id()) > 0 &&
        (call.id() != Sys::recvmsg || !call.arg<Message>(1).control().empty())) {
      saveOpenFiles();
    }
  }

  void onExec() override {
    if (const Launch* launch = std::exchange(run_->launch, nullptr)) {
      onFork(0);
      for (const std::string& directory : launch->scratchDirectories) {
        run_->recorder.addScratch(directory);
      }
      saveOpenFiles();
    }
  }

  void onFork(int /*parentPid*/) override {
    if (const Witness* witness = run_->store.witness()) {
      witness->addProcess(pid());
    }
  }

  void onProcessEnd(const ProcessEnd& /*end*/) override {
    if (const Witness* witness = run_->store.witness()) {
      witness->removeProcess(pid());
    }
  }

  void onTreeEnd() override try {
    run_->recorder.dropUnchanged();
    run_->store.endPeriod();
  } catch (const Failure& failure) {
    log("{}; undo still works, and will go by the time of each file", failure.what());
  }

 private:
  static void subscribe(Setup& setup) {
    Subscription calls = callsWith(kRecorded);
    for (const CallInfo& call : callTable()) {
      const std::vector<std::size_t> paths = pathsOf(call);
      if (!call.has(Effect::NamesOpen) || paths.empty()) {
        continue;
      }
      const ArgInfo& path = call.args[paths.front()];
      const ArgTest mayChange{static_cast<std::uint8_t>(path.flagsArg), Compare::NotEqual, 0,
                              O_ACCMODE | O_CREAT | O_TRUNC};
      calls.add(call.id, path.follow == Follow::OpenFlags ? Condition{mayChange} : Condition{});
    }
    setup.exits() = calls;
    for (const Sys call : kReceivers) {
      setup.exits().add(call);
    }
    calls.add(callsWith(Effect::NamesMount));
    for (const Sys call : kUnrecordable) {
      calls.add(call);
    }
    for (const std::uint32_t request : kUnrecordableRequests) {
      calls.add(Sys::ioctl, {{1, Compare::Equal, request}});
    }
    setup.entries() = calls;
    setup.refuseDetachedFiles();
  }

  void record(const Call& call) {
    const CallInfo& info = call.info();
    const std::vector<std::size_t> paths = pathsOf(info);
    Recorder& recorder = run_->recorder;
    if (call.id() == Sys::ioctl || info.has(Effect::NamesMount) ||
        std::ranges::count(kUnrecordable, call.id()) > 0) {
      abort(call.id() == Sys::ioctl ? EOPNOTSUPP : EPERM, "the journal cannot follow this call",
            {});
    } else if (info.has(Effect::NamesBind)) {
      auto address = call.arg<SockAddr>(1);
      address.lockVal();
      make(address.path());
    } else if (paths.empty()) {
      call.arg<Integer>(0).lockVal();
      const OpenFile file = descriptor(static_cast<int>(call.value(0)));
      change(file.path, file.facts, Part::Attributes);
    } else if (const Path path = locked(call, paths.front()); info.has(Effect::NamesOpen)) {
      open(call, path);
    } else if (info.has(kMaking)) {
      make(path.resolved());
    } else if (info.has(Effect::NamesRemove)) {
      if (mayMove(path.resolved())) {
        recorder.beforeRemoving(tid(), path.resolved());
      }
    } else if (info.has(Effect::NamesRename)) {
      rename(call, path.resolved(), locked(call, paths.back()).resolved());
    } else if (info.has(Effect::NamesLink)) {
      link(path, locked(call, paths.back()).resolved());
    } else {
      change(path.resolved(), path.facts(),
             info.has(Effect::NamesTruncate) ? Part::Contents : Part::Attributes);
    }
  }

  static Path locked(const Call& call, std::size_t index) {
    auto path = call.arg<Path>(index);
    path.lockVal();
    if (path.passesOutsider() && path.resolved().starts_with('/') && !S_ISCHR(path.facts().mode)) {
      throw Failure("follow a name through a process outside the tree", EACCES);
    }
    return path;
  }

  void open(const Call& call, const Path& path) {
    std::uint64_t flags = O_WRONLY | O_CREAT | O_TRUNC;
    if (path.info().follow == Follow::OpenHow) {
      auto how = call.arg<Struct<open_how>>(static_cast<std::uint8_t>(path.info().flagsArg));
      how.lockVal();
      flags = how.get().flags;
    } else if (path.info().follow == Follow::OpenFlags) {
      flags =
          static_cast<std::uint64_t>(call.value(static_cast<std::uint8_t>(path.info().flagsArg)));
    }
    const bool creates = (flags & O_CREAT) != 0;
    if ((flags & O_PATH) != 0) {
      return;
    }
    if (!path.facts().exists && creates) {
      make(path.resolved());
    } else if (S_ISREG(path.facts().mode) && (flags & (O_ACCMODE | O_TRUNC)) != 0 &&
               (!creates || (flags & O_EXCL) == 0)) {
      change(path.resolved(), path.facts(), Part::Contents);
    }
  }

  // False if the change is none of our business, or has been refused.
  bool mayChange(const std::string& path) {
    if (isWithin(path, run_->store.path())) {
      abort(EACCES, "the journal is not the program's to change", {});
    }
    return !isDecided() && keepsData(path);
  }

  bool mayMove(const std::string& path) {
    if (path.starts_with('/') && isWithin(run_->store.path(), path)) {
      abort(EACCES, "the journal lies there", {});
    }
    return mayChange(path);
  }

  void change(const std::string& path, const FileFacts& facts, Part part) {
    if (facts.exists && mayChange(path)) {
      run_->recorder.beforeChange(path, facts, part);
    }
  }

  void make(const std::string& path) {
    if (mayChange(path)) {
      run_->recorder.beforeMaking(tid(), path);
    }
  }

  void link(const Path& from, const std::string& to) {
    if (mayChange(from.resolved()) && mayChange(to)) {
      run_->recorder.beforeLinking(tid(), from.resolved(), from.facts(), to);
    }
  }

  void rename(const Call& call, const std::string& from, const std::string& to) {
    const std::optional<std::size_t> index = call.findArg("flags");
    const std::int64_t flags = index ? call.value(*index) : 0;
    if ((flags & RENAME_WHITEOUT) != 0) {
      abort(EINVAL, "the journal cannot follow this call", {});
    } else if (mayMove(from) && mayMove(to)) {
      run_->recorder.beforeRenaming(tid(), from, to, (flags & RENAME_EXCHANGE) != 0);
    }
  }

  // A write through these makes no stop.
  void saveOpenFiles() {
    for (const int fd : descriptors()) {
      const OpenFile file = descriptor(fd);
      try {
        if (S_ISREG(file.facts.mode) && isOpenForWriting(fd) && keepsData(file.path)) {
          run_->recorder.beforeChange(file.path, file.facts, Part::Contents);
        }
      } catch (const Failure& failure) {
        kill(SIGKILL, "it has " + file.path + " open for writing, and we " + failure.what(), {});
      }
    }
  }

  std::shared_ptr<Run> run_;
};

}  // namespace
}  // namespace journal

CHAPERONE_SUPERVISOR(journal::Journal, "journal",
                     "saves what the program changes, for 'chaperone undo'")
