#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arch/linux/recording/stub_setup.h"
#include "arch/linux/seccomp/filter_compiler.h"
#include "arch/linux/task/tree.h"

namespace chaperone {

// The recording of one address space.
struct Recording {
  StubCode code;
  std::shared_ptr<RingReader> ring;
  std::uint64_t recordableStops = 0;
  bool isOver = false;
};

// Has busy processes record the calls that only observers want, in place of stopping for them.
// docs/architecture.md has the argument.
class Recorder {
 public:
  // Null if nothing can be recorded.
  static std::unique_ptr<Recorder> make(Tree& tree, const Demands::Recordable& demands);
  Recorder(Tree& tree, const Demands::Recordable& demands);

  // The calls that could break the stub, which must stop.
  static Subscription threats();

  // What the filter must let the stub do.
  [[nodiscard]] StubRights rights() const { return rights_; }

  // Before an event is handled: takes its thread out of the stub, and makes all that has been
  // recorded so far due. It may turn a fault of the stub's own into a mere interrupt.
  void catchUp(WaitEvent& event);
  std::optional<Stop> nextReport();
  [[nodiscard]] Deadline nextLook() const;

  static void onExec(Task& task);
  static void onFork(Task& parent, Task& child);
  void onEntry(Task& task);
  void beforeResume(Task& task);

 private:
  void lookAtStopped(Task& task, Recording& recording, WaitEvent& event);
  void activate(const std::shared_ptr<RingReader>& ring);
  void dropIdleRings();
  void noteSpoiled(const RingReader& ring);

  Tree* tree_;
  stub::Plans plans_;
  StubRights rights_;
  std::string logName_;
  std::uint64_t stopsBeforeStub_;

  std::vector<std::shared_ptr<RingReader>> active_;
  bool mayHaveReports_ = false;
  Clock::time_point lastLook_;
};

// For the rest of the process's life, and its later children's.
void forbidRecording(ThreadGroup& group);

}  // namespace chaperone
