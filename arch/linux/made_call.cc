#include "arch/linux/made_call.h"

#include <cerrno>
#include <vector>

#include "arch/linux/names/gate_rules.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/tree.h"

namespace chaperone {

std::int64_t makeCall(Task& task, Sys id, std::span<const CallArgument> arguments) try {
  requireInjectable(task, id);
  if (task.isGone()) {
    return -ESRCH;
  }
  ArgValues values{};
  std::vector<LockRegion::Lease> leases;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    values.at(i) = arguments[i].number;
    if (const std::optional<std::string_view>& bytes = arguments[i].bytes) {
      const Slot slot = leases.emplace_back(regionOf(task).lease(bytes->size() + 1)).slot();
      bytes->copy(slot.bytes.data(), bytes->size());
      values.at(i) = static_cast<std::int64_t>(toNumber(slot.address));
    }
  }

  Injector injector(task);
  if (const std::optional<InjectionFailure> objection = injector.objectionTo(id, values)) {
    refuseToInject(id, describe(*objection));
  }
  if (gateAccessOf(task, id) == GateAccess::Change && !task.tree().gate.awaitThoseInside(task)) {
    refuseToInject(id,
                   "it could change the meaning of a name that a stalled call has yet to look up");
  }
  const std::int64_t result = injector.call(id, values).resultOrThrow();
  return isRestartCode(result) ? -EINTR : result;
} catch (const ArgumentError&) {
  // A thread that dies while its region is being made is no limit of ours.
  if (task.isGone() || task.isDying()) {
    return -ESRCH;
  }
  throw;
}

}  // namespace chaperone
