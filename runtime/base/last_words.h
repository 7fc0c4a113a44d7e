#pragma once

#include <string_view>
#include <utility>

// What the monitor does when it must die in the middle of something.

namespace chaperone {

class Rescuable {
 public:
  Rescuable() = default;
  Rescuable(const Rescuable&) = delete;
  Rescuable(Rescuable&&) = delete;
  Rescuable& operator=(const Rescuable&) = delete;
  Rescuable& operator=(Rescuable&&) = delete;
  virtual ~Rescuable() = default;

  // Writes out what it holds back. A signal handler calls this, so it allocates nothing.
  virtual void rescue() = 0;
};

// One at a time; null for none.
void setRescuable(Rescuable* buffer);

// While it lives, that supervisor's code is running.
class RunningSupervisor {
 public:
  explicit RunningSupervisor(std::string_view name) : outer_(std::exchange(current, name)) {}
  RunningSupervisor(const RunningSupervisor&) = delete;
  RunningSupervisor(RunningSupervisor&&) = delete;
  RunningSupervisor& operator=(const RunningSupervisor&) = delete;
  RunningSupervisor& operator=(RunningSupervisor&&) = delete;
  ~RunningSupervisor() { current = outer_; }

  static std::string_view name() { return current; }  // empty outside

 private:
  static inline std::string_view current;

  std::string_view outer_;
};

// Saves the buffer, and writes one line on what `culprit` has done; "" is the monitor itself.
void sayLastWords(std::string_view culprit, std::string_view deed);

}  // namespace chaperone
