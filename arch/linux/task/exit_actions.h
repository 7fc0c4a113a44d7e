#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "arch/linux/seccomp/filter_compiler.h"
#include "arch/linux/task/lock_region.h"
#include "arch/linux/task/space_history.h"

namespace chaperone {
namespace at_exit {

struct LeaveGate {};
struct CloseAnchor {
  int fd;
};
// Forgets a filter of the program's own if the kernel has rejected it.
struct SettleFilter {
  std::shared_ptr<const BpfProgram> filter;
};
// Puts the overwritten pages back if the call has failed.
struct SettleRelease {
  std::shared_ptr<TentativeRelease> release;
};
// Kills the child of a clone3 that has made no fork event.
struct CatchUntracedChild {};
// To the supervisors. What follows waits until they have had their say.
struct Report {};
struct RestoreRegisters {};
// It was displaced by a rewrite, or by a call of ours; see last_call.h.
struct RestoreFirstArgument {};
struct FreeSlot {
  LockRegion::Lease lease;
};
// Until then, a relative that counts the pages which it shares with this process must wait.
struct StopSharingPages {};

}  // namespace at_exit

// They are carried out in this order.
using ExitAction =
    std::variant<at_exit::LeaveGate, at_exit::CloseAnchor, at_exit::SettleFilter,
                 at_exit::SettleRelease, at_exit::CatchUntracedChild, at_exit::Report,
                 at_exit::RestoreRegisters, at_exit::RestoreFirstArgument, at_exit::FreeSlot,
                 at_exit::StopSharingPages>;

// What a call's entry has left for its exit. With none, the call need not stop there.
class ExitActions {
 public:
  [[nodiscard]] bool isEmpty() const { return actions_.empty(); }

  template <class Action>
  [[nodiscard]] bool has() const {
    return std::ranges::any_of(actions_, is<Action>);
  }

  void add(ExitAction action) {
    const auto place = std::ranges::upper_bound(actions_, action.index(), {}, &ExitAction::index);
    actions_.insert(place, std::move(action));
  }

  // Afterwards there is one such action, or none.
  template <class Action>
  void set(bool isWanted = true) {
    remove<Action>();
    if (isWanted) {
      add(Action{});
    }
  }

  template <class Action>
  void remove() {
    std::erase_if(actions_, is<Action>);
  }

  // The next of those that come before the report.
  std::optional<ExitAction> takeEarly() {
    if (actions_.empty() || actions_.front().index() >= ExitAction(at_exit::Report{}).index()) {
      return std::nullopt;
    }
    std::optional<ExitAction> action(std::move(actions_.front()));
    actions_.erase(actions_.begin());
    return action;
  }

 private:
  template <class Action>
  static bool is(const ExitAction& action) {
    return std::holds_alternative<Action>(action);
  }

  std::vector<ExitAction> actions_;
};

}  // namespace chaperone
