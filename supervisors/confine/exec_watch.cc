#include "exec_watch.h"

#include <utility>

#include "paths.h"
#include "program_grants.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr int kCommand = 0;  // before it has an id

void suggestInstallation(std::vector<Denial>& denials) {
  const Denial program = denials.front();
  for (const std::string& part : installationOf(program.remedy->value)) {
    denials.push_back({.message = program.message, .remedy = Rule{Word::Read, part}});
  }
}

}  // namespace

void ExecWatch::configure(Setup& setup, const Sandbox& sandbox, bool judgesFiles) {
  judgesFiles_ = judgesFiles;
  const std::string program =
      realPath(joinPath(setup.startDirectory(), setup.launch().program)).value_or("");
  if (judgesFiles &&
      runOnly_->prepare(kCommand, kCommand, program) == RunOnlyFiles::Sight::Trusted) {
    threadsOnTrust_.insert(kCommand);
  }
  checkCommandsInterpreters(sandbox, setup, !judgesFiles || !threadsOnTrust_.empty());
  if (judgesFiles) {
    setup.exits().add(callsWith(Effect::NamesRun));
  }
}

void ExecWatch::onEntry(CallContext& context) {
  try {
    // Behind an exact fence the verdict only explains. A lock would make every removal stop.
    CallContext own{context.runtime, context.call, context.sandbox, judgesFiles_, context.verdict};
    judge(own);
    context.verdict = std::move(own.verdict);
    if (context.call.id() == Sys::execve) {
      keepToFirstChoice(context);
    }
  } catch (const ArgumentError&) {
    // An exact fence needs no help from us, who cannot see all that a non-dumpable process does.
    if (judgesFiles_) {
      throw;
    }
  }
  if (!judgesFiles_ || !context.verdict.denials.empty() || context.verdict.answer) {
    return;
  }
  const RtIfc& runtime = context.runtime;
  const auto program = context.call.arg<Path>(findPath(context.call.info()).value());
  if (runOnly_->prepare(runtime.pid(), runtime.tid(), program.resolved()) ==
      RunOnlyFiles::Sight::Trusted) {
    threadsOnTrust_.insert(runtime.tid());
    return;
  }
  try {
    judgeInterpreters(context);
  } catch (const ArgumentError&) {
    onFailure(runtime);
    throw;
  }
  if (!context.verdict.denials.empty()) {
    onFailure(runtime);
  }
}

void ExecWatch::onFailure(const RtIfc& runtime) {
  runOnly_->endLoan(runtime.pid(), runtime.tid());
  threadsOnTrust_.erase(runtime.tid());
}

std::vector<Denial> ExecWatch::onStart(const RtIfc& runtime, const Sandbox& sandbox) {
  runOnly_->endLoans(kCommand);
  runOnly_->endLoans(runtime.pid());
  refusedProgram_.clear();
  const bool isTrusted = !std::exchange(threadsOnTrust_, {}).empty();
  return judgesFiles_ && !isTrusted ? judgeMappedFiles(sandbox, runtime.pid())
                                    : std::vector<Denial>{};
}

// After a refusal, a shell or execvp(3) goes on along PATH, and would run another program.
void ExecWatch::keepToFirstChoice(CallContext& context) {
  const Path program = context.call.arg<Path>(0);
  const std::string name = nameOf(program.get());
  std::vector<Denial>& denials = context.verdict.denials;
  if (denials.empty() && name == refusedProgram_ && program.resolved() != refusedFile_ &&
      program.facts().exists) {
    context.forbid("may not run another " + name + " in place of the first on PATH", EACCES, true);
  } else if (!denials.empty() && S_ISREG(program.facts().mode) &&
             (program.facts().mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0) {
    refusedProgram_ = name;
    refusedFile_ = program.resolved();
    if (denials.front().remedy) {
      suggestInstallation(denials);
    }
  }
}

}  // namespace confine
