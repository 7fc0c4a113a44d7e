#include "arch/linux/task_tracee.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "arch/linux/forced_exit.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/made_call.h"
#include "arch/linux/memory/inspector.h"
#include "arch/linux/memory/memory_watch.h"
#include "arch/linux/memory/program_start.h"
#include "arch/linux/names/early_answer.h"
#include "arch/linux/names/exec_chain.h"
#include "arch/linux/names/gate_rules.h"
#include "arch/linux/names/held_lookup.h"
#include "arch/linux/names/name_anchor.h"
#include "arch/linux/names/socket_name.h"
#include "arch/linux/recording/recorder.h"
#include "arch/linux/restart/resumed_wait.h"
#include "arch/linux/special_calls.h"
#include "arch/linux/task/call_rewrite.h"
#include "arch/linux/task/coverage.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/task_memory.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

class TaskTracee final : public Tracee {
 public:
  explicit TaskTracee(Task& task) : task_(&task) {}

  [[nodiscard]] int pid() const override { return task_->pid(); }
  [[nodiscard]] int tid() const override { return task_->tid(); }
  [[nodiscard]] Credentials credentials() override { return credentialsOf(*task_); }
  [[nodiscard]] bool isInTree(int id) const override {
    return task_->tree().tasks.find(id) != nullptr;
  }

  [[nodiscard]] std::string executable() const override {
    std::string path = readProcLink(tid(), "exe");
    if (path.empty()) {
      path = task_->procFile("comm");  // all that a non-dumpable process shows
      path.resize(path.empty() ? 0 : path.size() - 1);
    }
    return path;
  }

  [[nodiscard]] std::vector<int> treeProcesses() const override {
    std::vector<int> pids;
    for (const ThreadGroup* group : task_->tree().tasks.groups()) {
      pids.push_back(group->pid);
    }
    return pids;
  }

  std::size_t read(Address from, std::span<char> into) override {
    return readMemory(*task_, from, into);
  }
  std::size_t write(Address into, std::string_view bytes) override {
    return writeMemory(*task_, into, bytes);
  }
  Slot stage(std::size_t size) override { return chaperone::stage(*task_, size); }

  Resolution resolve(const PathQuery& query, bool hold) override {
    return hold && task_->is<phase::AtEntry>() && task_->tree().confining
               ? holdOrAnchor(*task_, query)
               : walkFor(*task_, query, WalkNeeds::Name).resolution;
  }
  Walk walk(const PathQuery& query) override {
    return walkFor(*task_, query, WalkNeeds::Steps).steps;
  }
  std::string absolutePath(const PathQuery& query) override {
    return chaperone::absolutePath(viewpointOf(*task_), query);
  }
  std::string descriptorPath(int fd) override {
    return chaperone::descriptorPath({pid(), tid()}, fd);
  }
  std::optional<ProbeOutcome> probe(const RawCall& call, const PathQuery& query) override {
    return answerEarly(*task_, call, query);
  }
  std::vector<int> descriptors() override {
    const std::string directory = fmt::format("/proc/{}/fd", tid());
    std::vector<int> open = listNumbers(directory);
    if (open.empty() && ::access(directory.c_str(), R_OK) != 0 && !task_->isDying()) {
      throw ArgumentError(EACCES, ArgumentError::Blame::Monitor,
                          "cannot list the descriptors of a process that is not dumpable");
    }
    std::ranges::sort(open);
    return open;
  }
  DescriptorState descriptorState(int fd) override {
    constexpr int kOctal = 8;
    const std::string info = readProcFile(tid(), fmt::format("fdinfo/{}", fd));
    return {static_cast<std::int64_t>(numberAt(fieldOf(info, "pos")).value_or(0)),
            static_cast<int>(numberAt(fieldOf(info, "flags"), 0, kOctal).value_or(0))};
  }
  // The link's own mode shows the descriptor's; see proc_pid_fd(5).
  bool isOpenForWriting(int fd) override {
    struct stat link{};
    return ::lstat(fmt::format("/proc/{}/fd/{}", tid(), fd).c_str(), &link) != 0 ||
           (link.st_mode & S_IWUSR) != 0;
  }
  SocketAddress localAddress(int fd) override { return chaperone::localAddress(*task_, fd); }
  SocketFacts socketFacts(int fd, std::uint64_t inode) override {
    return chaperone::socketFacts(*task_, fd, inode);
  }
  std::optional<RawCall> resumedCall() override { return findResumedWait(*task_); }

  void holdInterpreters(const PathQuery& program, const FileTest& accepts,
                        const FileTest& mayBeWritten) override {
    chaperone::holdInterpreters(*task_, program, accepts, mayBeWritten);
  }
  std::vector<OpenFile> findInterpreters(const PathQuery& program) override {
    return chaperone::findInterpreters(*task_, program);
  }
  void holdDescriptors() override { chaperone::holdDescriptors(*task_); }
  bool holdId(int id) override { return chaperone::holdId(*task_, id); }

  void watch(const Subscription& calls) override {
    forbidRecording(task_->group());
    watchCalls(task_->group(), calls);
  }
  void watchInTree(const Subscription& calls) override {
    for (ThreadGroup* group : task_->tree().tasks.groups()) {
      addUnfiltered(*group, calls);
    }
    haltThreads(task_->tree().tasks.all(), calls);
  }
  void watchMemory(MemoryWatch watch) override { chaperone::watchMemory(*task_, watch); }
  void refuseDetachedFiles() override { task_->tree().refusesDetachedFiles = true; }
  bool hideVdso() override { return chaperone::hideVdso(*task_); }
  std::unique_ptr<Inspector> inspect(bool mayChange) override {
    return makeInspector(*task_, mayChange);
  }

  void runCall(const RawCall& call, bool reportExit) override {
    RawCall prepared = call;
    if (const std::optional<std::int64_t> result = prepareSpecialCall(*task_, prepared)) {
      skipCall(*task_, *result);
    } else {
      rewriteCall(*task_, prepared);
    }
    task_->currentCall().atExit.set<at_exit::Report>(reportExit);
  }
  void answerCall(std::int64_t result) override { skipCall(*task_, result); }
  void delayCall(std::chrono::microseconds time) override {
    task_->currentCall().delayedUntil = task_->kernel().now() + time;
  }
  std::int64_t makeCall(Sys id, std::span<const CallArgument> arguments) override {
    return chaperone::makeCall(*task_, id, arguments);
  }

  void setResult(std::int64_t result) override {
    if (auto* exit = task_->in<phase::AtExit>()) {
      exit->newResult = result;
    }
  }
  void suppressSignal() override {
    if (auto* delivery = task_->in<phase::AtSignal>()) {
      delivery->signal = 0;
    }
  }
  void sendSignal(int signal) override { task_->sendSignal(signal); }
  void exitProcess(int status) override { forceExit(*task_, status); }
  // A child that is not among these has never run, and will not: its parent cannot claim it now.
  void killTree() override {
    for (Task* task : task_->tree().tasks.all()) {
      task->sendSignal(SIGKILL);
    }
  }

 private:
  Task* task_;
};

}  // namespace

std::unique_ptr<Tracee> makeTracee(Task& task) { return std::make_unique<TaskTracee>(task); }

}  // namespace chaperone
