#include "judge.h"

#include <array>

namespace confine {
namespace {

using namespace chaperone;

// Looking a name up is free, as under Landlock. The monitor's own guard keeps its region in place.
constexpr Effect kHarmless = Effect::NamesProbe | Effect::NamesLookup | Effect::NamesClose |
                             Effect::NamesRights | Effect::MemoryQuery | Effect::MemoryAdjust |
                             Effect::MemoryRelease | Effect::MemoryDisplace | Effect::MemoryDetach |
                             Effect::OthersQuery | Effect::SleepOnTracee | Effect::SleepNoRestart |
                             Effect::StopNotify | Effect::StopVdso;

// The monitor answers these with ENOSYS, from which programs know how to fall back.
constexpr Effect kOpaque = Effect::NamesOpaque | Effect::MemoryOpaque | Effect::OthersOpaque;

std::array<Judge, 6> judgesFor(const CallInfo& call) {
  return {fileJudgeFor(call),    netJudgeFor(call), ioctlJudgeFor(call),
          mappingJudgeFor(call), ipcJudgeFor(call), processJudgeFor(call)};
}

}  // namespace

bool isRefused(const CallInfo& call) {
  Effect settled = kHarmless;
  for (const Judge& judge : judgesFor(call)) {
    settled = settled | judge.decides;
  }
  return call.has(~settled) && !call.has(kOpaque);
}

void addCalls(Setup& setup, const MonitorChecks& checks) {
  setup.entries() = {};
  setup.exits() = {};
  addFileCalls(setup.entries(), checks);
  addNetCalls(setup.entries(), setup.exits());
  addIoctlCalls(setup.entries());
  addIpcCalls(setup.entries());
  addProcessCalls(setup.entries(), checks);
  for (const CallInfo& call : callTable()) {
    if (isRefused(call)) {
      setup.entries().add(call.id);
    }
  }
}

void judge(CallContext& context) {
  const CallInfo& call = context.call.info();
  if (isRefused(call)) {
    return context.forbid("may not call " + std::string(call.name));
  }
  for (const Judge& judge : judgesFor(call)) {
    if (judge.run != nullptr) {
      judge.run(context);
    }
  }
  std::erase_if(context.verdict.denials,
                [&](const Denial& denial) { return context.isApproved(denial); });
}

std::optional<std::size_t> findPath(const CallInfo& call, int skipped) {
  for (std::size_t i = 0; i < call.args.size(); ++i) {
    if (call.args[i].kind == ArgKind::Path && skipped-- == 0) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace confine
