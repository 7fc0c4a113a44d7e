#include "runtime/process_table.h"

#include <algorithm>
#include <utility>

namespace chaperone {

MemoryWatch Process::memoryWatch() const {
  MemoryWatch watch;
  for (const LayerPtr& layer : layers) {
    watch |= layer->blueprint->memory();
  }
  return watch;
}

Process& ProcessTable::add(int pid) { return processes_[pid] = Process{.pid = pid}; }

void ProcessTable::remove(int pid) {
  calls_.erase(pid);
  processes_.erase(pid);
  std::erase_if(timers_, [&](const auto& timer) { return timer.second.pid == pid; });
}

Process* ProcessTable::find(int pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

void ProcessTable::renameThread(int from, int to) {
  if (from == to) {
    return;
  }
  calls_.erase(to);
  if (auto node = calls_.extract(from)) {
    node.key() = to;
    calls_.insert(std::move(node));
  }
}

bool ProcessTable::isDeferred(int tid) const {
  const auto found = calls_.find(tid);
  return found != calls_.end() && found->second.isDeferred;
}

void ProcessTable::wake(int tid) {
  if (isDeferred(tid)) {
    calls_.at(tid).isDeferred = false;
    woken_.push_back(tid);
  }
}

std::vector<int> ProcessTable::takeThreadsToCheck() {
  std::vector<int> threads;
  if (nextWaitCheck_ && *nextWaitCheck_ <= Clock::now()) {
    nextWaitCheck_.reset();
    for (const auto& [tid, call] : calls_) {
      if (call.awaitsExit) {
        threads.push_back(tid);
      }
    }
    std::ranges::sort(threads);
  }
  return threads;
}

void ProcessTable::schedule(int pid, const LayerPtr& layer) {
  std::erase_if(timers_, [&](const auto& timer) {
    return timer.second.pid == pid && timer.second.layer.lock() == layer;
  });
  if (layer->timerPeriod.count() > 0) {
    timers_.emplace(Clock::now() + layer->timerPeriod, Timer{pid, layer});
  }
}

Deadline ProcessTable::nextTimer() const {
  return timers_.empty() ? Deadline{} : timers_.begin()->first;
}

std::vector<ProcessTable::DueTimer> ProcessTable::takeDueTimers() {
  std::vector<DueTimer> due;
  const Clock::time_point now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first <= now) {
    auto node = timers_.extract(timers_.begin());
    Process* process = find(node.mapped().pid);
    LayerPtr layer = node.mapped().layer.lock();
    if (process != nullptr && std::ranges::find(process->layers, layer) != process->layers.end()) {
      node.key() = now + layer->timerPeriod;
      timers_.insert(std::move(node));
      due.push_back({process, std::move(layer)});
    }
  }
  return due;
}

}  // namespace chaperone
