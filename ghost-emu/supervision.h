#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "ghost-emu/memory/address_space.h"
#include "ghost-emu/options.h"

namespace chaperone {
class Supervisor;
struct ProcessEnd;
}  // namespace chaperone

namespace chaperone::ghost {

// The supervisors that watch this process's windows, on the runtime that the monitor uses too.
class Supervision {
 public:
  // Loads them, and rewrites `options` so that they mean the same after a chdir and an exec.
  // Throws Error.
  Supervision(Options& options, AddressSpace& memory, const std::string& emulator,
              const std::string& executable);
  Supervision(const Supervision&) = delete;
  Supervision(Supervision&&) = delete;
  Supervision& operator=(const Supervision&) = delete;
  Supervision& operator=(Supervision&&) = delete;
  ~Supervision();

  // Where window events go, or null. Pass what its hooks throw to fail().
  [[nodiscard]] Supervisor* observer() const;
  [[noreturn]] void fail(std::string_view cause);

  // Before the second thread starts. This changes observer().
  void expectThreads();

  void announceExec();
  void announceFork(int parentPid);
  void announceEnd(const ProcessEnd& end);

  // To be held over fork(2).
  [[nodiscard]] std::mutex& mutex();

 private:
  class Stack;
  std::unique_ptr<Stack> stack_;
};

}  // namespace chaperone::ghost
