#include "fault.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string>
#include <string_view>

namespace inject {
namespace {

using namespace chaperone;

constexpr int kLargestErrno = 4095;  // the C library takes any other result for a success
constexpr int kFirstRestartCode = 512;
constexpr int kLastRestartCode = 516;

bool isNumber(const std::string& text) {
  return text.find_first_not_of("-0123456789") == std::string::npos;
}

int parseErrno(const Setup& setup) {
  const std::string& text = setup.text("errno");
  if (isNumber(text)) {
    const auto code = static_cast<int>(setup.integer("errno", 1, kLargestErrno));
    if (code >= kFirstRestartCode && code <= kLastRestartCode) {
      throw Error("parameter 'errno' cannot be from 512 to 516, which the kernel keeps for itself");
    }
    return code;
  }
  if (const auto code = findErrno(text)) {
    return *code;
  }
  throw Error("parameter 'errno' cannot be '" + text +
              "'; use a name from errno(3), such as EIO or ENOSPC, or a number from 1 to 4095");
}

int parseSignal(const Setup& setup) {
  const std::string& text = setup.text("signal");
  if (isNumber(text)) {
    return static_cast<int>(setup.integer("signal", 1, SIGRTMAX));
  }
  for (const Constant& signal : findConstantSet("signal")->members) {
    if (signal.name == text || signal.name == "SIG" + text) {
      return static_cast<int>(signal.value);
    }
  }
  throw Error("parameter 'signal' cannot be '" + text +
              "'; use a name from signal(7), such as SIGTERM, or a number");
}

}  // namespace

Fault Fault::fromParameters(const Setup& setup) {
  const auto isGiven = [&](std::string_view name) { return !setup.text(name).empty(); };
  const auto outcomes = std::ranges::count_if(std::array{"errno", "result", "short"}, isGiven);
  if (outcomes > 1) {
    throw Error("a call has one outcome; give only one of 'errno', 'result' and 'short'");
  }
  Fault fault;
  if (isGiven("errno")) {
    fault.error = parseErrno(setup);
  } else if (isGiven("result")) {
    fault.result = setup.integer("result");
    if (*fault.result < 0 && *fault.result >= -kLargestErrno) {
      throw Error("a 'result' from -4095 to -1 is an error; give it with 'errno'");
    }
  } else if (isGiven("short")) {
    fault.mostBytes = setup.integer("short", 0);
  } else if (!isGiven("delay") && !isGiven("signal")) {
    fault.error = EIO;
  }
  fault.delayMicroseconds = isGiven("delay") ? setup.microseconds("delay") : 0;
  fault.signal = isGiven("signal") ? parseSignal(setup) : 0;
  return fault;
}

std::optional<std::size_t> findLength(const CallInfo& call) {
  constexpr std::array kOthers{Sys::getdents,  Sys::getdents64,   Sys::readdir,
                               Sys::readahead, Sys::mq_timedsend, Sys::mq_timedreceive};
  const bool transfers = call.id == Sys::getrandom ||
                         (!call.args.empty() && call.args[0].meaning == IntMeaning::Descriptor &&
                          std::ranges::count(kOthers, call.id) == 0);
  const auto found = std::ranges::find_if(call.args, [](const ArgInfo& arg) {
    return arg.name == "count" || arg.kind == ArgKind::IoVector || arg.kind == ArgKind::Message;
  });
  if (!transfers || found == call.args.end()) {
    return std::nullopt;
  }
  return found - call.args.begin();
}

bool shorten(const Call& call, std::int64_t mostBytes) {
  const std::size_t index = findLength(call.info()).value_or(0);
  const ArgKind kind = call.info().args[index].kind;
  const auto most = static_cast<std::uint64_t>(mostBytes);
  if (kind == ArgKind::Integer) {
    if (static_cast<std::uint64_t>(call.value(index)) <= most) {
      return false;
    }
    call.arg<Integer>(index).set(mostBytes);
    return true;
  }
  IoVector data =
      kind == ArgKind::Message ? call.arg<Message>(index).data() : call.arg<IoVector>(index);
  data.shorten(most);
  return data.capacity() > most;
}

}  // namespace inject
