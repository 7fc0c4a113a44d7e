#include "runtime/event_loop.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/call_dispatch.h"
#include "runtime/stop_report.h"

namespace chaperone {

EventLoop::EventLoop(Backend& backend, const Policy& policy, Catalog& catalog, RecordSink& log)
    : backend_(&backend),
      policy_(&policy),
      services_{&catalog, &log, &processes_, policy.findConfining() != nullptr, &descriptors_},
      wiper_(catalog) {}

void EventLoop::run() {
  while (!finished_) {
    step();
    wiper_.wipeIfDue();
  }
}

void EventLoop::step() {
  const Stop stop =
      backend_->wait(earlier(earlier(processes_.nextTimer(), processes_.nextWaitCheck()),
                             earlier(services_.log->flushDeadline(), wiper_.deadline())));
  std::visit([this](const auto& kind) { handle(kind); }, stop);
  backend_->resume();
  for (const int tid : processes_.takeWoken()) {
    backend_->endDelay(tid);
  }
  if (const std::optional<std::vector<int>> watched = descriptors_.takeNews()) {
    backend_->watchDescriptors(*watched);
  }
}

Process& EventLoop::processOf(const Tracee& tracee) {
  Process* process = processes_.find(tracee.pid());
  if (process == nullptr) {
    throw Error(fmt::format("lost track of process {}", tracee.pid()));
  }
  return *process;
}

template <class Hook>
void EventLoop::notify(Process& process, Tracee& tracee, Hook hook) {
  // By index, since a hook may switch its own layer.
  for (std::size_t i = 0; i < process.layers.size(); ++i) {
    Context(services_, process, &tracee, process.layers[i]).run(hook);
  }
}

template <class Hook>
void EventLoop::notifyForTree(const Blueprint& blueprint, Hook hook) {
  Context(services_, command_, nullptr, makeLayer(blueprint, blueprint.prototype())).run(hook);
}

void EventLoop::addLayer(Process& process, Tracee& tracee, std::size_t place,
                         const Blueprint& blueprint, const Supervisor& original) {
  try {
    process.layers.insert(process.layers.begin() + static_cast<std::ptrdiff_t>(place),
                          makeLayer(blueprint, original));
  } catch (const std::exception& error) {
    Context(services_, process, &tracee)
        .fail(fmt::format("{} could not be copied: {}", blueprint.name(), error.what()));
  } catch (...) {
    Context(services_, process, &tracee)
        .fail(fmt::format("{} could not be copied", blueprint.name()));
  }
}

void EventLoop::handle(const stop::Start& start) {
  Process& process = processes_.add(start.tracee->pid());
  process.executable = start.tracee->executable();
  for (const Blueprint* blueprint : policy_->stack) {
    addLayer(process, *start.tracee, process.layers.size(), *blueprint, blueprint->prototype());
  }
  for (const Blueprint* guard : policy_->guards) {
    addLayer(process, *start.tracee, process.layers.size(), *guard, guard->prototype());
  }
  command_ = {.pid = process.pid, .executable = process.executable};
  commandHasStarted_ = start.isRunning;
  reportWarnings(process, *start.tracee);
  if (start.isRunning) {
    applyMapping(process, *start.tracee, process.executable);
    startProgram(process, *start.tracee);
  }
}

void EventLoop::reportWarnings(Process& process, Tracee& tracee) {
  Context monitor(services_, process, &tracee);
  for (const std::string& warning : policy_->warnings) {
    monitor.report({.message = warning});
  }
  for (const auto& blueprint : services_.catalog->blueprints()) {
    for (const std::string& warning : blueprint->warnings()) {
      monitor.report({.message = fmt::format("{}: {}", blueprint->name(), warning)});
    }
  }
}

void EventLoop::handle(const stop::Fork& fork) {
  const Process* parent = processes_.find(fork.parentPid);
  if (parent == nullptr) {
    throw Error(fmt::format("lost track of process {}", fork.parentPid));
  }
  Process& child = processes_.add(fork.child->pid());
  child.executable = parent->executable;
  child.mapped = parent->mapped;
  child.lacksVdso = parent->lacksVdso;
  for (const LayerPtr& layer : parent->layers) {
    addLayer(child, *fork.child, child.layers.size(), *layer->blueprint, *layer->object);
    if (layer->timerPeriod.count() > 0 && !child.layers.empty()) {
      child.layers.back()->timerPeriod = layer->timerPeriod;
      processes_.schedule(child.pid, child.layers.back());
    }
  }
  notify(child, *fork.child, [&](Supervisor& object) { object.onFork(fork.parentPid); });
}

void EventLoop::handle(const stop::CallEntry& entry) {
  const bool isExec = entry.call->id == Sys::execve || entry.call->id == Sys::execveat;
  CallDispatch(services_, processOf(*entry.tracee), *entry.tracee,
               processes_.callOf(entry.tracee->tid()))
      .enter(*entry.call, {.observersOnly = !commandHasStarted_,
                           .notesExecTarget = isExec && !policy_->mappings.empty()});
}

void EventLoop::handle(const stop::CallExit& exit) {
  const std::int64_t result = CallDispatch(services_, processOf(*exit.tracee), *exit.tracee,
                                           processes_.callOf(exit.tracee->tid()))
                                  .leave(exit.result, exit.interrupted);
  if (result != exit.result) {
    exit.tracee->setResult(result);
  }
}

void EventLoop::handle(const stop::Exec& exec) {
  Tracee& tracee = *exec.tracee;
  Process& process = processOf(tracee);
  processes_.renameThread(exec.formerTid, tracee.tid());
  PendingCall& call = processes_.callOf(tracee.tid());

  // The exec belongs to the program that made it; the first one has none but the command.
  const std::string executable = tracee.executable();
  if (!std::exchange(commandHasStarted_, true)) {
    process.executable = executable;
    command_.executable = executable;
  }
  CallDispatch(services_, process, tracee, call).leave(0, false);
  process.executable = executable;

  applyMapping(process, tracee, std::exchange(call.execTarget, {}));
  startProgram(process, tracee);
}

void EventLoop::startProgram(Process& process, Tracee& tracee) {
  tracee.watchMemory(process.memoryWatch());
  process.lacksVdso = false;
  for (const LayerPtr& layer : process.layers) {
    Context(services_, process, &tracee, layer).prepareProcess();
  }
  notify(process, tracee, [](Supervisor& object) { object.onExec(); });
}

void EventLoop::applyMapping(Process& process, Tracee& tracee, std::string_view executable) {
  const Blueprint* chosen = policy_->mappedTo(executable);
  const std::size_t first = policy_->stack.size();
  // Otherwise a layer could not be copied, and the process is being killed.
  if (chosen == nullptr || process.layers.size() < first + process.mapped.size()) {
    return;
  }
  // A program must not shed its history, or a switch, by running itself again; nor its confinement
  // by running something that is only watched.
  for (auto index = std::ssize(process.mapped) - 1; index >= 0; --index) {
    const auto choice = process.mapped.begin() + index;
    const auto layer = process.layers.begin() + static_cast<std::ptrdiff_t>(first) + index;
    if (*choice != chosen &&
        (chosen->role() == Role::Confine || (*layer)->blueprint->role() != Role::Confine)) {
      process.mapped.erase(choice);
      process.layers.erase(layer);
    }
  }
  if (std::ranges::count(process.mapped, chosen) == 0) {
    addLayer(process, tracee, first + process.mapped.size(), *chosen, chosen->prototype());
    process.mapped.push_back(chosen);
    tracee.watch(chosen->stops());
  }
}

void EventLoop::handle(const stop::SignalDelivery& delivery) {
  Process& process = processOf(*delivery.tracee);
  Signal signal = delivery.signal;
  for (std::size_t i = 0; i < process.layers.size(); ++i) {
    Context context(services_, process, delivery.tracee, process.layers[i]);
    context.run([&](Supervisor& object) {
      Signal own = signal;
      object.onSignal(own);
      if (own.suppress && !signal.suppress) {
        context.requireRightToAct("suppress");
        signal.suppress = true;
      }
    });
  }
  if (signal.suppress) {
    delivery.tracee->suppressSignal();
  }
}

void EventLoop::handle(const stop::MemoryRelease& release) {
  Process& process = processOf(*release.tracee);
  for (const LayerPtr& layer : std::vector(process.layers)) {
    if (layer->blueprint->memory().releases) {
      Context(services_, process, release.tracee, layer).run([&](Supervisor& object) {
        object.onRelease(release.release);
      });
    }
  }
}

void EventLoop::handle(const stop::ThreadEnd& end) { processes_.removeThread(end.tid); }

void EventLoop::handle(const stop::End& end) {
  if (commandHasStarted_) {
    notify(processOf(*end.tracee), *end.tracee,
           [&](Supervisor& object) { object.onProcessEnd(end.how); });
  }
  processes_.remove(end.tracee->pid());
  if (end.isLast) {
    endTree();
  } else if (end.isCommand && !end.isHeldBack) {
    services_.log->flush();
    services_.log->releaseStreams();
  }
}

void EventLoop::handle(const stop::Notice& notice) {
  Process* process = processes_.find(notice.pid);
  Process stranger{.pid = notice.pid};
  Context(services_, process != nullptr ? *process : stranger, nullptr)
      .report({.action = notice.action, .message = notice.message});
}

// A hook that fails has no process to kill, so the monitor ends and takes them all.
void EventLoop::handle(const stop::Readable& /*readable*/) {
  for (const int fd : descriptors_.all()) {
    if (const Blueprint* owner = descriptors_.ownerIfReady(fd)) {
      bool hasReturned = false;
      notifyForTree(*owner, [&](Supervisor& object) {
        object.onReadable(fd);
        hasReturned = true;
      });
      if (!hasReturned) {
        throw Error(fmt::format("{} failed in onReadable()", owner->name()));
      }
    }
  }
}

void EventLoop::handle(const stop::Timeout& /*timeout*/) {
  for (const auto& [process, layer] : processes_.takeDueTimers()) {
    if (Tracee* tracee = backend_->anyThread(process->pid)) {
      Context(services_, *process, tracee, layer).run([](Supervisor& object) { object.onTimer(); });
    }
  }
  for (const int tid : processes_.takeThreadsToCheck()) {
    if (Tracee* tracee = backend_->findThread(tid)) {
      CallDispatch(services_, processOf(*tracee), *tracee, processes_.callOf(tid)).checkWait();
    }
  }
  if (const Deadline due = services_.log->flushDeadline(); due && *due <= Clock::now()) {
    services_.log->flush();
  }
}

void EventLoop::handle(const stop::Finished& /*finished*/) {
  endTree();
  finished_ = true;
}

void EventLoop::endTree() {
  if (!std::exchange(treeHasEnded_, true) && commandHasStarted_) {
    // NOLINTNEXTLINE(modernize-loop-convert): a hook may add to the catalog.
    for (std::size_t i = 0; i < services_.catalog->blueprints().size(); ++i) {
      notifyForTree(*services_.catalog->blueprints()[i],
                    [](Supervisor& object) { object.onTreeEnd(); });
    }
    if (policy_->reportsStops) {
      for (const Event& row : describeStops(backend_->stopCounts())) {
        Context(services_, command_, nullptr).report(row);
      }
    }
  }
  services_.log->flush();
}

}  // namespace chaperone
