#pragma once

#include "runtime/backend/backend.h"
#include "runtime/context.h"
#include "runtime/loading/catalog.h"
#include "runtime/loading/policy.h"
#include "runtime/log/record.h"
#include "runtime/process_table.h"
#include "runtime/stack_wiper.h"

namespace chaperone {

// Supervises a process tree until it ends: Figure 4 of the interposition paper.
class EventLoop {
 public:
  EventLoop(Backend& backend, const Policy& policy, Catalog& catalog, RecordSink& log);

  void run();

 private:
  [[gnu::noinline]] void step();  // so that its frame is dead when the stack is wiped

  void handle(const stop::Start& start);
  void handle(const stop::Fork& fork);
  void handle(const stop::CallEntry& entry);
  void handle(const stop::CallExit& exit);
  void handle(const stop::Exec& exec);
  void handle(const stop::SignalDelivery& delivery);
  void handle(const stop::MemoryRelease& release);
  void handle(const stop::ThreadEnd& end);
  void handle(const stop::End& end);
  void handle(const stop::Notice& notice);
  void handle(const stop::Readable& readable);
  void handle(const stop::Timeout& timeout);
  void handle(const stop::Finished& finished);

  Process& processOf(const Tracee& tracee);
  void addLayer(Process& process, Tracee& tracee, std::size_t place, const Blueprint& blueprint,
                const Supervisor& original);
  void applyMapping(Process& process, Tracee& tracee, std::string_view executable);
  void reportWarnings(Process& process, Tracee& tracee);
  void startProgram(Process& process, Tracee& tracee);
  void endTree();

  template <class Hook>
  void notifyForTree(const Blueprint& blueprint, Hook hook);

  template <class Hook>
  void notify(Process& process, Tracee& tracee, Hook hook);

  Backend* backend_;
  const Policy* policy_;
  ProcessTable processes_;
  OwnDescriptors descriptors_;
  Services services_;
  StackWiper wiper_;
  Process command_;  // outlives the command, to give the tree's last events a name
  bool commandHasStarted_ = false;
  bool treeHasEnded_ = false;
  bool finished_ = false;
};

}  // namespace chaperone
