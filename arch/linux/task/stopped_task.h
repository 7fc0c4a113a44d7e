#pragma once

#include <utility>

#include "arch/linux/task/parking.h"
#include "arch/linux/task/task.h"

namespace chaperone {

// A thread's stop, traced or notified, and the duty to end it in exactly one of the ways below. A
// forgotten one would hang the program in silence, so it ends the monitor, and with it the tree.
class [[nodiscard]] StoppedTask {
 public:
  StoppedTask(Task& task, const WaitEvent& event) : task_(&task), event_(event) {}
  StoppedTask(const StoppedTask&) = delete;
  StoppedTask(StoppedTask&& other) noexcept
      : task_(std::exchange(other.task_, nullptr)), event_(other.event_) {}
  StoppedTask& operator=(const StoppedTask&) = delete;
  StoppedTask& operator=(StoppedTask&&) = delete;
  ~StoppedTask();

  [[nodiscard]] Task& task() const { return *task_; }
  [[nodiscard]] const WaitEvent& event() const { return event_; }

  // The call runs, or gives its answer, and the thread goes on to the next stop that we need.
  void resume() &&;

  // The event comes back once the reason is over. A call at its entry is then begun anew.
  void park(const ParkReason& reason) &&;

  // It stays in its job-control stop until SIGCONT.
  void listen() &&;

  void detach() &&;

  // A kill has ended the stop for us, or is about to.
  void abandon() &&;

 private:
  Task& take() { return *std::exchange(task_, nullptr); }

  Task* task_;
  WaitEvent event_;
};

}  // namespace chaperone
