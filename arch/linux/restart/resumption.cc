#include "arch/linux/restart/resumption.h"

#include <cerrno>

#include "arch/linux/restart/interrupted_call.h"
#include "arch/linux/restart/last_call.h"
#include "arch/linux/task/tree.h"

namespace chaperone::resumption {
namespace {

using Step = Resumption::Step;

bool isCutShort(const Registers& registers) {
  return registers.callNumber() >= 0 && (registers.result() == -EINTR || registers.result() > 0);
}

Clock::time_point startOfWait(const Task& task) {
  const RestartRecord& record = task.state().restart;
  // Each stop is one switch. Any other means that the sleep we noted was an earlier one.
  const std::uint64_t stops = task.state().stops - record.stopsAtSleep;
  const bool isSameSleep =
      record.sleep && voluntarySwitches(task.tid()) == record.sleep->switches + stops;
  return isSameSleep ? record.sleep->time : task.kernel().now();
}

void begin(Task& task) {
  const std::optional<Registers> registers = last_call::load(task);
  const std::optional<CallStop> stop =
      registers && isCutShort(*registers) ? task.callStop() : std::nullopt;
  if (!registers || !stop || stop->abi == nullptr) {
    return;
  }
  Resumption job{.outcome = *registers, .abi = stop->abi};
  const RawCall call = SpelledCall::decode(task.tracee(), *job.abi, registers->callNumber(),
                                           registers->arguments(*job.abi))
                           .raw;
  if (registers->result() > 0) {
    job.pieces = findRemainingPieces(task, call, registers->result());
    if (job.pieces.empty()) {
      return;
    }
  }
  const std::optional<UnfinishedWait> wait = findUnfinishedWait(task, call);
  if (wait && wait->timeout) {
    job.deadline = startOfWait(task) + *wait->timeout;
    job.resultAtTimeout = wait->resultAtTimeout;
  }
  if (wait || !job.pieces.empty()) {
    task.state().restart.resumption = std::make_unique<Resumption>(std::move(job));
  }
}

}  // namespace

bool mayBeCutShort(const Task& task) {
  const std::optional<Registers> registers = last_call::load(task);
  return registers && isCutShort(*registers);
}

void afterNeedlessWakeUp(Task& task) {
  const std::unique_ptr<Resumption>& job = task.state().restart.resumption;
  try {
    if (!job) {
      begin(task);
    }
  } catch (const ArgumentError&) {
    return;
  }
  if (job && job->step == Step::CutShort) {
    Registers registers = job->outcome;
    registers.restartAtSignal();
    task.setRegisters(registers);
    job->step = Step::Rewound;
  }
}

void afterSignal(Task& task) {
  std::unique_ptr<Resumption>& job = task.state().restart.resumption;
  if (job && job->step == Step::Rewound) {
    task.setRegisters(job->outcome);
  }
  job.reset();
}

void afterJobControlStop(Task& task) {
  afterSignal(task);
  // This ends such a call for an untraced thread too, so hide it from the SIGCONT that follows.
  last_call::close(task);
}

bool atEntry(Task& task) {
  std::unique_ptr<Resumption>& job = task.state().restart.resumption;
  if (!job || job->step != Step::Rewound) {
    job.reset();
    return false;
  }
  job->step = Step::Running;
  task.tree().nextWaitDeadline = earlier(task.tree().nextWaitDeadline, job->deadline);
  if (job->pieces.empty()) {
    return false;
  }
  const Piece& piece = job->pieces.front();
  const std::optional<SpelledCall> call = SpelledCall::encode(*job->abi, piece.call, piece.args);
  task.changeRegisters([&](Registers& registers) {
    registers.setCallNumber(call ? call->raw.number : -1);
    registers.setArguments(*job->abi, call ? call->registers() : ArgRegisters{});
  });
  return true;
}

std::optional<std::int64_t> timedOutResult(const Task& task, std::int64_t result) {
  const std::unique_ptr<Resumption>& job = task.state().restart.resumption;
  if (job && job->step == Step::Running && job->isDue && result == -EINTR) {
    return job->resultAtTimeout;
  }
  return std::nullopt;
}

void afterExit(Task& task) {
  std::unique_ptr<Resumption>& job = task.state().restart.resumption;
  if (!job || job->step != Step::Running) {
    return;
  }
  std::optional<Registers> registers = task.registers();
  const std::int64_t result = registers ? registers->result() : -ESRCH;
  bool mayGoOn = result == -EINTR;
  job->step = Step::CutShort;

  if (!job->pieces.empty()) {
    const bool pieceIsDone = result == job->pieces.front().size();
    if (result > 0) {
      job->outcome.setResult(job->outcome.result() + result);
      dropBytes(job->pieces, result);
    }
    mayGoOn =
        (mayGoOn || result > 0 || isRestartCode(result)) && !job->pieces.empty() && !job->isDue;
    registers = job->outcome;
    if (mayGoOn && pieceIsDone) {
      registers->rewind(registers->callNumber());
      job->step = Step::Rewound;
    }
    task.setRegisters(*registers);
    if (!mayGoOn) {
      last_call::close(task);
    }
  }
  if (!mayGoOn) {
    job.reset();
  }
}

void enforceDeadline(Task& task) {
  const std::unique_ptr<Resumption>& job = task.state().restart.resumption;
  if (!job || !job->deadline || job->step != Step::Running || job->isDue) {
    return;
  }
  if (*job->deadline <= task.kernel().now()) {
    job->isDue = true;
    task.interrupt();
  } else {
    task.tree().nextWaitDeadline = earlier(task.tree().nextWaitDeadline, job->deadline);
  }
}

}  // namespace chaperone::resumption
