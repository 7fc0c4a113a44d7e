#pragma once

#include <set>
#include <string>
#include <vector>

#include "chaperone/supervisor.h"
#include "judge.h"
#include "run_only_files.h"

namespace confine {

// One process's execs, from the call's entry to the new program's start.
class ExecWatch {
 public:
  // For the command. `judgesFiles` says that no exact fence does. Throws Error.
  void configure(chaperone::Setup& setup, const Sandbox& sandbox, bool judgesFiles);

  void onEntry(CallContext& context);
  void onFailure(const chaperone::RtIfc& runtime);

  // If any, the new program must not run.
  std::vector<Denial> onStart(const chaperone::RtIfc& runtime, const Sandbox& sandbox);
  void onEnd(int pid) { runOnly_->endLoans(pid); }

 private:
  void keepToFirstChoice(CallContext& context);

  chaperone::Shared<RunOnlyFiles> runOnly_;
  bool judgesFiles_ = false;
  std::set<int> threadsOnTrust_;  // in the exec of a program that we cannot look into
  std::string refusedProgram_;
  std::string refusedFile_;
};

}  // namespace confine
