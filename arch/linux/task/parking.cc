#include "arch/linux/task/parking.h"

#include <algorithm>

#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

struct IsOver {
  const Tree* tree;
  int tid;

  bool operator()(until::PauseEnds /*reason*/) const { return !tree->gate.pauses(tid); }
  bool operator()(until::GateOpens reason) const { return tree->gate.isOpenFor(reason.access); }
  bool operator()(const until::ReleaseSettles& reason) const { return reason.release.expired(); }
  bool operator()(until::ParentReports /*reason*/) const {
    return tree->tasks.find(tid) != nullptr;
  }
  bool operator()(until::TimeComes reason) const { return reason.time <= tree->kernel->now(); }
};

// There nobody may overtake, or a change would starve behind a stream of lookups.
bool isAtGate(const ParkReason& reason) {
  return std::holds_alternative<until::PauseEnds>(reason) ||
         std::holds_alternative<until::GateOpens>(reason);
}

}  // namespace

void Parking::add(const WaitEvent& event, const ParkReason& reason) {
  queues_.at(reason.index()).push_back({event, reason});
}

void Parking::forget(int tid) {
  for (std::deque<ParkedStop>& stops : queues_) {
    std::erase_if(stops, [&](const ParkedStop& stop) { return stop.event.tid == tid; });
  }
}

void Parking::endDelay(int tid) {
  for (ParkedStop& stop : queues_.at(ParkReason(until::TimeComes{}).index())) {
    if (stop.event.tid == tid) {
      stop.reason = until::TimeComes{};
    }
  }
}

bool Parking::holds(int tid) const {
  return std::ranges::any_of(queues_, [&](const std::deque<ParkedStop>& stops) {
    return std::ranges::any_of(stops,
                               [&](const ParkedStop& stop) { return stop.event.tid == tid; });
  });
}

std::optional<WaitEvent> Parking::nextWoken(Tree& tree) {
  for (std::deque<ParkedStop>& stops : queues_) {
    const bool isInOrder = !stops.empty() && isAtGate(stops.front().reason);
    const auto end = isInOrder ? stops.begin() + 1 : stops.end();
    const auto woken = std::find_if(stops.begin(), end, [&](const ParkedStop& stop) {
      return std::visit(IsOver{&tree, stop.event.tid}, stop.reason);
    });
    if (woken != end) {
      const WaitEvent event = woken->event;
      stops.erase(woken);
      if (isInOrder) {
        tree.gate.restartChecks();
      }
      return event;
    }
  }
  return std::nullopt;
}

}  // namespace chaperone
