#pragma once

#include <cstdint>
#include <vector>

#include "runtime/context.h"

namespace chaperone {

// Takes one thread's call through its process's supervisors and tells the backend the verdict.
class CallDispatch {
 public:
  CallDispatch(const Services& services, Process& process, Tracee& tracee, PendingCall& call)
      : services_(&services), process_(&process), tracee_(&tracee), call_(&call) {}

  struct EntryOptions {
    bool observersOnly;
    bool notesExecTarget;
  };
  void enter(const RawCall& raw, EntryOptions options);

  // Returns the result that the program is to see.
  std::int64_t leave(std::int64_t result, bool interrupted);

  // While the call runs: tells the supervisors for whom it has lasted long.
  void checkWait();

 private:
  using Participant = PendingCall::Participant;

  [[nodiscard]] bool arrive();
  void runEntry(Participant& participant, bool isLastWord = false);
  void giveLastWords();
  void recheck();
  void letRun(EntryOptions options);
  void putAside();
  void announceVerdict();
  void runExits();
  [[nodiscard]] Context context(LayerPtr layer = nullptr) const;

  const Services* services_;
  Process* process_;
  Tracee* tracee_;
  PendingCall* call_;
  std::vector<const Participant*> askingLastWord_;
};

}  // namespace chaperone
