#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "arch/linux/abi/registers.h"
#include "arch/linux/host/listener.h"
#include "arch/linux/path/path_resolver.h"
#include "arch/linux/restart/last_call.h"
#include "arch/linux/restart/resumption.h"
#include "arch/linux/task/kernel_call.h"
#include "arch/linux/task/root_and_rights.h"
#include "arch/linux/task/thread_group.h"
#include "runtime/backend/tracee.h"

namespace chaperone {

struct Tree;

// What the backend remembers of a thread between its stops.
struct TaskState {
  std::optional<KernelCall> call;
  std::optional<std::int64_t> newResult;
  std::optional<Notification> notification;  // it waits for our reply, and not in a ptrace stop

  // Calls that only PTRACE_SYSCALL can catch. Kept per thread, because a child that it forked
  // before another thread added the filter does not have that filter.
  SharedSubscription unfiltered;

  // A new child has its parent's rewritten registers.
  std::optional<SpelledCall> inheritedCall;

  LastCall lastCall;
  Resumption resumption;
  ThreadHistory history;
  Likeness likeness;
  int signalToDeliver = 0;
  std::uint64_t stops = 0;
  bool isStopped = false;
  bool isAtProgramStart = false;
  bool awaitsInterrupt = false;
  bool isExiting = false;
  bool isGone = false;  // its id may be another thread's by now, so no request may name it
};

// A thread that we trace.
class Task final : public Tracee {
 public:
  Task(Tree& tree, std::shared_ptr<ThreadGroup> group, int tid)
      : tree_(&tree), group_(std::move(group)), tid_(tid) {}

  [[nodiscard]] int pid() const override { return group_->pid; }
  [[nodiscard]] int tid() const override { return tid_; }
  [[nodiscard]] std::string executable() const override;
  [[nodiscard]] Credentials credentials() override;
  [[nodiscard]] bool isInTree(int id) const override;
  [[nodiscard]] std::vector<int> treeProcesses() const override;
  std::size_t read(Address from, std::span<char> into) override;
  std::size_t write(Address into, std::string_view bytes) override;
  Resolution resolve(const PathQuery& query, bool hold) override;
  Walk walk(const PathQuery& query) override;
  void holdInterpreters(const PathQuery& program, const FileTest& accepts,
                        const FileTest& mayBeWritten) override;
  std::string absolutePath(const PathQuery& query) override;
  std::string descriptorPath(int fd) override;
  std::optional<ProbeOutcome> probe(const RawCall& call, const PathQuery& query) override;
  SocketAddress localAddress(int fd) override;
  void sendSignal(int signal) override;
  void watch(const Subscription& calls) override;
  void watchMemory(MemoryWatch watch) override;
  std::unique_ptr<Inspector> inspect(bool mayChange) override;
  Slot stage(std::size_t size) override;
  void holdDescriptors() override;
  bool holdId(int id) override;
  void runCall(const RawCall& call, bool reportExit) override;
  void answerCall(std::int64_t result) override;
  std::int64_t makeCall(Sys id, std::span<const CallArgument> arguments) override;
  void setResult(std::int64_t result) override { state_.newResult = result; }
  void suppressSignal() override { state_.signalToDeliver = 0; }

  [[nodiscard]] Tree& tree() const { return *tree_; }
  [[nodiscard]] ThreadGroup& group() const { return *group_; }
  [[nodiscard]] const std::shared_ptr<ThreadGroup>& sharedGroup() const { return group_; }
  [[nodiscard]] TaskState& state() { return state_; }
  [[nodiscard]] const TaskState& state() const { return state_; }
  [[nodiscard]] KernelCall& currentCall();
  [[nodiscard]] bool isAtCallEntry() const;

  void takeOverLeadersId() { tid_ = pid(); }

  [[nodiscard]] std::optional<Registers> registers() const;
  void setRegisters(const Registers& registers) const;
  template <class Change>
  void changeRegisters(Change change) const {
    if (std::optional<Registers> current = registers()) {
      change(*current);
      setRegisters(*current);
    }
  }

  // Asks for a PTRACE_EVENT_STOP, in a way that a sleeping call will not notice.
  void interrupt();

  // Lets a stopped thread go on, up to the next stop that we need.
  void resume();
  void listen();

 private:
  Tree* tree_;
  std::shared_ptr<ThreadGroup> group_;
  int tid_;
  TaskState state_;
};

}  // namespace chaperone
