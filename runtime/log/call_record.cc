#include "runtime/log/call_record.h"

#include <fmt/format.h>

#include "chaperone/call.h"
#include "runtime/decode/describe_arguments.h"

namespace chaperone {
namespace {

// The name that a verdict rested on, if there was one; else the first path, made absolute.
std::string_view pathOf(CallState& call, Action action) {
  if (!call.notes().path.empty() && action != Action::Allow) {
    return call.notes().path;
  }
  const std::size_t count = call.info().args.size();
  for (std::size_t i = 0; i < count && action != Action::Allow; ++i) {
    if (const std::optional<Resolution>& resolution = call.arg(i).resolution) {
      return resolution->path;
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (call.argInfo(i).kind == ArgKind::Path) {
      try {
        return Path(call, i).absolute();
      } catch (const ArgumentError&) {
        return {};
      }
    }
  }
  return {};
}

}  // namespace

void addCall(Record& record, CallState& call, std::size_t bufferLimit,
             std::optional<std::int64_t> answer) {
  const RawCall& raw = call.raw();
  record.syscall = raw.id == Sys::unknown ? fmt::format("syscall_{}", raw.number)
                                          : std::string(call.info().name);
  if (raw.wordSize != sizeof(void*)) {
    record.abi = raw.abi;
  }
  // Writing a value down is not guarding it.
  const CallState::Turn turn = call.turn();
  record.args = describeArguments(Call(call), bufferLimit);
  record.path = pathOf(call, record.action);
  call.beginTurn(turn);

  const std::optional<std::int64_t> result = call.hasResult() ? call.result() : answer;
  if (record.action == Action::Allow && (result || call.info().result == ResultKind::Never)) {
    record.duration = std::chrono::round<std::chrono::microseconds>(call.duration());
  }
  if (!result) {
    return;
  }
  record.error = errorIn(*result);
  record.result = describeResult(call, *result);
}

}  // namespace chaperone
