#include "arch/linux/restart/resumption.h"

#include <cerrno>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

bool isCutShort(const Registers& registers) {
  return registers.callNumber() >= 0 && (registers.result() == -EINTR || registers.result() > 0);
}

}  // namespace

bool Resumption::mayBeCutShort(const Task& task) {
  const std::optional<Registers> registers = task.state().lastCall.load(task);
  return registers && isCutShort(*registers);
}

void Resumption::noteSleep(Task& task) {
  if (job_ || task.state().isStopped) {
    return;
  }
  const std::optional<std::uint64_t> number = numberAt(readProcFile(task.tid(), "syscall"));
  if (number && mayBeUnfinishedWait(static_cast<int>(*number))) {
    if (const std::optional<SleepStart> start = findSleepStart(task.tid())) {
      sleep_ = start;
      stopsAtSleep_ = task.state().stops;
    }
  }
}

Clock::time_point Resumption::startOfWait(Task& task) const {
  // Each stop is one switch. Any other means that the sleep we noted was an earlier one.
  const std::uint64_t stops = task.state().stops - stopsAtSleep_;
  const bool isSameSleep = sleep_ && voluntarySwitches(task.tid()) == sleep_->switches + stops;
  return isSameSleep ? sleep_->time : Clock::now();
}

void Resumption::begin(Task& task) {
  const std::optional<Registers> registers = task.state().lastCall.load(task);
  const std::optional<CallStop> stop =
      registers && isCutShort(*registers) ? CallStop::read(task.tid()) : std::nullopt;
  if (!registers || !stop || stop->abi == nullptr) {
    return;
  }
  Job job{.outcome = *registers, .abi = stop->abi};
  const RawCall call =
      SpelledCall::decode(task, *job.abi, registers->callNumber(), registers->arguments(*job.abi))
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
    job_ = std::make_unique<Job>(std::move(job));
  }
}

void Resumption::afterNeedlessWakeUp(Task& task) {
  try {
    if (!job_) {
      begin(task);
    }
  } catch (const ArgumentError&) {
    return;
  }
  if (job_ && job_->phase == Phase::CutShort) {
    Registers registers = job_->outcome;
    registers.restartAtSignal();
    task.setRegisters(registers);
    job_->phase = Phase::Rewound;
  }
}

void Resumption::afterSignal(Task& task) {
  if (job_ && job_->phase == Phase::Rewound) {
    task.setRegisters(job_->outcome);
  }
  job_.reset();
}

void Resumption::afterJobControlStop(Task& task) {
  afterSignal(task);
  // This ends such a call for an untraced thread too, so hide it from the SIGCONT that follows.
  task.state().lastCall.close(task);
}

bool Resumption::atEntry(Task& task) {
  if (!job_ || job_->phase != Phase::Rewound) {
    job_.reset();
    return false;
  }
  job_->phase = Phase::Running;
  task.tree().nextWaitDeadline = earlier(task.tree().nextWaitDeadline, job_->deadline);
  if (job_->pieces.empty()) {
    return false;
  }
  const Piece& piece = job_->pieces.front();
  const std::optional<SpelledCall> call = SpelledCall::encode(*job_->abi, piece.call, piece.args);
  task.changeRegisters([&](Registers& registers) {
    registers.setCallNumber(call ? call->raw.number : -1);
    registers.setArguments(*job_->abi, call ? call->registers() : ArgRegisters{});
  });
  return true;
}

std::optional<std::int64_t> Resumption::timedOutResult(std::int64_t result) const {
  if (job_ && job_->phase == Phase::Running && job_->isDue && result == -EINTR) {
    return job_->resultAtTimeout;
  }
  return std::nullopt;
}

void Resumption::afterExit(Task& task) {
  if (!job_ || job_->phase != Phase::Running) {
    return;
  }
  std::optional<Registers> registers = task.registers();
  const std::int64_t result = registers ? registers->result() : -ESRCH;
  bool mayGoOn = result == -EINTR;
  job_->phase = Phase::CutShort;

  if (!job_->pieces.empty()) {
    const bool pieceIsDone = result == job_->pieces.front().size();
    if (result > 0) {
      job_->outcome.setResult(job_->outcome.result() + result);
      dropBytes(job_->pieces, result);
    }
    mayGoOn =
        (mayGoOn || result > 0 || isRestartCode(result)) && !job_->pieces.empty() && !job_->isDue;
    registers = job_->outcome;
    if (mayGoOn && pieceIsDone) {
      registers->rewind(registers->callNumber());
      job_->phase = Phase::Rewound;
    }
    task.setRegisters(*registers);
    if (!mayGoOn) {
      task.state().lastCall.close(task);
    }
  }
  if (!mayGoOn) {
    job_.reset();
  }
}

void Resumption::enforceDeadline(Task& task) {
  if (!job_ || !job_->deadline || job_->phase != Phase::Running || job_->isDue) {
    return;
  }
  if (*job_->deadline <= Clock::now()) {
    job_->isDue = true;
    task.interrupt();
  } else {
    task.tree().nextWaitDeadline = earlier(task.tree().nextWaitDeadline, job_->deadline);
  }
}

}  // namespace chaperone
