// System V shared memory, semaphores and message queues. Objects are made and removed by a call of
// ours, so that no other process of the tree can come between the call and our note of it.

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include <algorithm>
#include <array>

#include "judge.h"

namespace confine {
namespace {

using namespace chaperone;
using Kind = OwnIpc::Kind;

constexpr std::array kCalls{Sys::shmget, Sys::shmat,      Sys::shmctl, Sys::semget,
                            Sys::semop,  Sys::semtimedop, Sys::semctl, Sys::msgget,
                            Sys::msgsnd, Sys::msgrcv,     Sys::msgctl};

Kind kindOf(const CallInfo& call) {
  if (call.name.starts_with("shm")) {
    return Kind::Memory;
  }
  return call.name.starts_with("sem") ? Kind::Semaphores : Kind::Queue;
}

// These take an index into the machine's table in place of an id, or describe that table.
bool looksAtAll(Kind kind, std::int64_t command) {
  constexpr std::array<std::array<std::int64_t, 3>, 3> kCommands{
      {{SHM_STAT, SHM_INFO, SHM_STAT_ANY},
       {SEM_STAT, SEM_INFO, SEM_STAT_ANY},
       {MSG_STAT, MSG_INFO, MSG_STAT_ANY}}};
  return std::ranges::count(kCommands.at(static_cast<std::size_t>(kind)), command) > 0;
}

void judgeGet(CallContext& context) {
  const CallInfo& call = context.call.info();
  const Kind kind = kindOf(call);
  const std::int64_t key = context.integer(0);
  const std::int64_t size = kind == Kind::Queue ? 0 : context.integer(1);
  const std::int64_t flags = context.integer(call.args.size() - 1);
  if (const std::optional<OwnIpc::Object> own = context.sandbox.ipc.findKey(kind, key)) {
    const bool isExclusive = (flags & IPC_CREAT) != 0 && (flags & IPC_EXCL) != 0;
    context.verdict.answer = isExclusive ? -EEXIST : (size > own->size ? -EINVAL : own->id);
  } else if (key != IPC_PRIVATE && (flags & IPC_CREAT) == 0) {
    context.verdict.answer = -ENOENT;
  } else if (context.hasLastWord()) {
    const std::int64_t id = kind == Kind::Queue
                                ? context.runtime.makeCall(call.id, {IPC_PRIVATE, flags})
                                : context.runtime.makeCall(call.id, {IPC_PRIVATE, size, flags});
    if (id >= 0) {
      context.sandbox.ipc.add(kind, {static_cast<int>(id), key, size});
    }
    context.verdict.answer = id;
  }
}

void judgeUse(CallContext& context) {
  constexpr std::int64_t kCommandBits = 0xff;  // a 32-bit program adds IPC_64
  const Kind kind = kindOf(context.call.info());
  const auto id = static_cast<int>(context.integer(0));
  const std::optional<std::size_t> commandArg = context.call.findArg("cmd");
  const std::int64_t command = commandArg ? context.integer(*commandArg) & kCommandBits : IPC_STAT;
  if (command == IPC_INFO) {
    return;  // the machine's limits
  }
  if (looksAtAll(kind, command) || !context.sandbox.ipc.mayUse(kind, id)) {
    context.forbid("may use only its own System V objects", EINVAL);
  } else if (command == IPC_RMID && context.hasLastWord()) {
    const Sys call = context.call.id();
    context.verdict.answer = kind == Kind::Semaphores
                                 ? context.runtime.makeCall(call, {id, 0, IPC_RMID})
                                 : context.runtime.makeCall(call, {id, IPC_RMID});
    if (context.verdict.answer == 0) {
      context.sandbox.ipc.noteRemoval(kind, id);
    }
  }
}

void judgeIpc(CallContext& context) {
  // A sample uses the machine's own keys.
  if (context.isEnforced) {
    context.call.findArg("key") ? judgeGet(context) : judgeUse(context);
  }
}

}  // namespace

void addIpcCalls(Subscription& calls) {
  for (const Sys call : kCalls) {
    calls.add(call);
  }
}

Judge ipcJudgeFor(const CallInfo& call) {
  if (std::ranges::count(kCalls, call.id) > 0) {
    return {Effect::OthersSystem, judgeIpc};
  }
  return {call.id == Sys::shmdt ? Effect::OthersSystem : Effect::None};
}

}  // namespace confine
