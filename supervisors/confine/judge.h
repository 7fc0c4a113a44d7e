#pragma once

#include <fcntl.h>

#include <cerrno>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/rt_ifc.h"
#include "chaperone/subscription.h"
#include "denial.h"
#include "sandbox.h"

// Weighs one call against the sandbox. `confine` enforces the verdict, and `learn` writes it down.

namespace confine {

inline constexpr std::int64_t kUnnamed = O_TMPFILE & ~O_DIRECTORY;

struct Verdict {
  std::vector<Denial> denials;

  // The result of a call that must not run, although nothing is denied: a file that is missing now
  // could be there by the time that the kernel looks.
  std::optional<std::int64_t> answer;
};

// What the monitor must decide, because no fence does.
struct MonitorChecks {
  bool reading = true;
  bool writing = true;
  bool truncation = true;
  bool signals = true;
  bool outsiders = true;  // their links in /proc
};

// A stopped call, what it is weighed against, and the verdict so far.
struct CallContext {
  chaperone::RtIfc& runtime;
  chaperone::Call& call;
  Sandbox& sandbox;
  bool isEnforced;  // if not, nothing is locked and nothing is done on the program's behalf
  Verdict verdict;

  [[nodiscard]] std::int64_t integer(std::size_t index) const {
    return call.arg<chaperone::Integer>(index).get();
  }
  template <class T>
  [[nodiscard]] T locked(T argument) const {
    if (isEnforced) {
      argument.lockVal();
    }
    return argument;
  }
  // For a call that no fence backs up, which a process outside could otherwise lead astray.
  template <class T>
  [[nodiscard]] T lockedToFile(T argument) const {
    if (isEnforced) {
      argument.lockFile();
    }
    return argument;
  }
  [[nodiscard]] bool isInTree(int id) const {
    return isEnforced ? runtime.lockIfInTree(id) : runtime.isInTree(id);
  }
  // True once the supervisors stacked after us have let the call through, so that we may make it
  // by other means. Until then, asks to see the call again.
  [[nodiscard]] bool hasLastWord() const {
    if (isEnforced && !call.isLastWord()) {
      call.askLastWord();
    }
    return call.isLastWord();
  }
  [[nodiscard]] bool isApproved(const Denial& denial) const {
    return sandbox.approvals.covers(denial, runtime.tid(), call.id());
  }
  void forbid(std::string message, int error = EPERM, bool isHarmless = false) {
    verdict.denials.push_back({error, std::move(message), Phrasing::Prohibition, {}, isHarmless});
  }
  void forbidBecause(std::string reason, int error = EPERM, bool isHarmless = false) {
    verdict.denials.push_back({error, std::move(reason), Phrasing::Statement, {}, isHarmless});
  }
};

// The code that weighs a call, and which of the call's effects that settles.
struct Judge {
  chaperone::Effect decides = chaperone::Effect::None;
  void (*run)(CallContext&) = nullptr;
};

void addCalls(chaperone::Setup& setup, const MonitorChecks& checks);
void judge(CallContext& context);

// True if the call has an effect that is not harmless, and that no judge decides.
bool isRefused(const chaperone::CallInfo& call);

// The index of a call's first path, or of a later one.
std::optional<std::size_t> findPath(const chaperone::CallInfo& call, int skipped = 0);

void addFileCalls(chaperone::Subscription& calls, const MonitorChecks& checks);
Judge fileJudgeFor(const chaperone::CallInfo& call);

// So that a `create` rule forgets a name, which another program's file may get next.
void addRemovalResults(chaperone::Subscription& exits, const FilePolicy& files);
void noteRemoval(const CallContext& context);

void judgeNewSocketFile(CallContext& context, const std::string& path);

// The kernel opens a program's interpreters itself, with no call. These judge them before the
// command starts (throws Error), at a later exec's entry, and after any exec.
void checkCommandsInterpreters(const Sandbox& sandbox, const chaperone::Setup& setup,
                               bool isFenced);
void judgeInterpreters(CallContext& context);
std::vector<Denial> judgeMappedFiles(const Sandbox& sandbox, int pid);

void addMappingCalls(chaperone::Subscription& calls, const Sandbox& sandbox);
Judge mappingJudgeFor(const chaperone::CallInfo& call);

void addNetCalls(chaperone::Subscription& entries, chaperone::Subscription& exits);
Judge netJudgeFor(const chaperone::CallInfo& call);
void judgeNetResult(CallContext& context);

// For the results that could show our name server in the place of the command's.
void addNameServerCalls(chaperone::Subscription& exits);
void hideNameServer(const CallContext& context);

void addIoctlCalls(chaperone::Subscription& calls);
Judge ioctlJudgeFor(const chaperone::CallInfo& call);

void addIpcCalls(chaperone::Subscription& calls);
Judge ipcJudgeFor(const chaperone::CallInfo& call);

void addProcessCalls(chaperone::Subscription& calls, const MonitorChecks& checks);
Judge processJudgeFor(const chaperone::CallInfo& call);

}  // namespace confine
