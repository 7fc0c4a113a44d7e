#pragma once

#include "arch/linux/recording/recorded_call.h"
#include "runtime/backend/tracee.h"

namespace chaperone {

// A thread as it was during a recorded call. It may have made many more since.
class RecordedTracee final : public Tracee {
 public:
  enum class Moment : std::uint8_t {
    Entry,
    Exit,
    StoppedAtExit,  // the record lacks the exit, and the thread itself can tell
  };

  RecordedTracee(Tracee& thread, const RecordedCall& call) : thread_(&thread), call_(&call) {}

  // Without a time, the clock runs, as it does for a call that is still under way.
  void show(Moment moment, std::optional<Clock::time_point> time) {
    moment_ = moment;
    time_ = time;
  }

  [[nodiscard]] bool isRecording() const override { return true; }
  [[nodiscard]] std::optional<Clock::time_point> pastTime() const override { return time_; }

  [[nodiscard]] int pid() const override { return thread_->pid(); }
  [[nodiscard]] int tid() const override { return thread_->tid(); }
  [[nodiscard]] std::string executable() const override { return thread_->executable(); }
  [[nodiscard]] Credentials credentials() override { return thread_->credentials(); }
  [[nodiscard]] bool isInTree(int id) const override { return thread_->isInTree(id); }
  [[nodiscard]] std::vector<int> treeProcesses() const override { return thread_->treeProcesses(); }
  void sendSignal(int signal) override { thread_->sendSignal(signal); }
  void watch(const Subscription& calls) override { thread_->watch(calls); }

  std::size_t read(Address from, std::span<char> into) override;
  std::string absolutePath(const PathQuery& query) override;
  std::string descriptorPath(int fd) override;
  SocketFacts socketFacts(int fd, std::uint64_t inode) override;

  void runCall(const RawCall& /*call*/, bool /*reportExit*/) override {}

  // The record cannot tell these, and it is too late to act.
  Resolution resolve(const PathQuery& /*query*/, bool /*hold*/) override { refuse(); }
  std::vector<int> descriptors() override { refuse(); }
  DescriptorState descriptorState(int /*fd*/) override { refuse(); }
  bool isOpenForWriting(int /*fd*/) override { refuse(); }
  std::size_t write(Address /*into*/, std::string_view /*bytes*/) override { refuse(); }
  Slot stage(std::size_t /*size*/) override { refuse(); }
  void holdDescriptors() override { refuse(); }
  void answerCall(std::int64_t /*result*/) override {}
  void setResult(std::int64_t /*result*/) override {}
  void suppressSignal() override {}

 private:
  [[noreturn]] static void refuse();
  [[nodiscard]] bool isStopped() const { return moment_ == Moment::StoppedAtExit; }

  Tracee* thread_;
  const RecordedCall* call_;
  Moment moment_ = Moment::Entry;
  std::optional<Clock::time_point> time_;
};

}  // namespace chaperone
