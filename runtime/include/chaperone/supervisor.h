#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "chaperone/api.h"
#include "chaperone/call.h"
#include "chaperone/rt_ifc.h"
#include "chaperone/setup.h"
#include "chaperone/window_frame.h"

namespace chaperone {

// A signal that is about to be delivered.
struct Signal {
  int number = 0;
  int code = 0;                          // si_code
  int sender = 0;                        // 0 if no process sent it
  bool suppress = false;                 // set it, and the program never gets the signal
  std::optional<std::uint64_t> address;  // of a fault: si_addr
};

struct Release;

struct ProcessEnd {
  int exitCode = 0;
  int signal = 0;  // the one that killed it, or 0
  bool dumpedCore = false;
  bool wasLeftBehind = false;  // and so was killed; see Launch::graceMilliseconds
};

// The hooks that are not tied to one call. Derive from SupIfc, which adds the rest.
//
// The runtime configures one object, then copies it for the command; each fork copies the
// parent's. An object is shared by its process's threads, kept across exec and destroyed at exit.
// Hooks run one at a time, so they need no locks.
class CHAPERONE_API Supervisor : public RtIfc {
 public:
  Supervisor() = default;
  Supervisor(const Supervisor&) = default;
  Supervisor(Supervisor&&) = default;
  Supervisor& operator=(const Supervisor&) = delete;
  Supervisor& operator=(Supervisor&&) = delete;
  virtual ~Supervisor();

  // Reads the parameters. An exception stops Chaperone before the program starts.
  virtual void configure(Setup& /*setup*/) {}

  // Runs once for each call of Setup::entries(), before any supervisor's entry handler has changed
  // or decided it. It may look and delay(), and nothing else.
  virtual void onArrival(Call& /*call*/) {}

  // Run before the call's own handler.
  virtual void any_entry(Call& /*call*/) {}
  virtual void any_exit(Call& /*call*/, Integer& /*result*/) {}

  // For a supervisor whose entry handler ran, once all of them have. A faked call is not denied.
  // A deferred one is, for this time.
  virtual void onVerdict(Call& /*call*/, bool /*isDenied*/) {}

  // Runs once for a call whose exit this supervisor awaits, when it has lasted as long as
  // Setup::watchWaits() says. The thread is not stopped, and the call cannot be changed.
  virtual void onWait(Call& /*call*/) {}

  virtual void onSignal(Signal& /*signal*/) {}
  virtual void onFork(int /*parentPid*/) {}  // on the child's copy, before the child runs
  virtual void onExec() {}                   // before a new program's first instruction; at attach
  virtual void onSwitch() {}                 // when switchTo() has handed a process to this object
  virtual void onRelease(const Release& /*release*/) {}  // see chaperone/inspector.h
  virtual void onProcessEnd(const ProcessEnd& /*end*/) {}
  virtual void onTimer() {}
  virtual void onReadable(int /*fd*/) {}  // on a copy of the configured object, for no one process
  virtual void onTreeEnd() {}  // once, on a copy of the configured object, when supervision ends

  // Register windows of a SPARC program. These run inside ghost-emu, on an object of its own.
  virtual void onWindowSpill(WindowFrame& /*frame*/) {}  // to the stack, to make room
  virtual void onWindowFill(WindowFrame& /*frame*/) {}   // back from the stack
  virtual void onWindowFlush(WindowFrame& /*frame*/) {}  // to the stack, for the program to read
};

// A member that all copies of a supervisor share: one value for the whole process tree.
template <class T>
class Shared {
 public:
  T& operator*() const { return *value_; }
  T* operator->() const { return value_.get(); }

 private:
  std::shared_ptr<T> value_ = std::make_shared<T>();
};

}  // namespace chaperone
