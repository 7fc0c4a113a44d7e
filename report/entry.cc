#include "report/entry.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>

#include "chaperone/errors.h"

namespace chaperone::report {
namespace {

std::string_view viewAt(const Json& object, std::string_view key) {
  std::string_view text;
  return object[key].get(text) == simdjson::SUCCESS ? text : std::string_view();
}

// The log has one form of time, in which each field has its place.
Microseconds parseTime(std::string_view text) {
  constexpr std::string_view kForm = "0000-00-00T00:00:00.000000Z";
  if (!std::ranges::equal(text, kForm, [](char given, char wanted) {
        return wanted == '0' ? given >= '0' && given <= '9' : given == wanted;
      })) {
    throw Error("it has no time");
  }
  const auto field = [&](std::size_t begin, std::size_t end) {
    int number = 0;
    std::from_chars(&text[begin], &text[end], number);
    return number;
  };
  using namespace std::chrono;
  const auto time = sys_days(year(field(0, 4)) / field(5, 7) / field(8, 10)) +
                    hours(field(11, 13)) + minutes(field(14, 16)) + seconds(field(17, 19)) +
                    microseconds(field(20, 26));
  return time.time_since_epoch().count();
}

}  // namespace

std::string fromHex(std::string_view digits) {
  std::string bytes;
  for (std::size_t i = 0; i + 1 < digits.size(); i += 2) {
    unsigned byte = 0;
    std::from_chars(&digits[i], &digits[i] + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string textAt(const Json& object, std::string_view key) {
  const std::string_view text = viewAt(object, key);
  const std::string_view digits = text.find("\uFFFD") == std::string_view::npos
                                      ? std::string_view()
                                      : viewAt(object, std::string(key) + "_hex");
  return digits.empty() ? std::string(text) : fromHex(digits);
}

std::optional<std::int64_t> numberAt(const Json& object, std::string_view key) {
  std::int64_t number = 0;
  return object[key].get(number) == simdjson::SUCCESS ? std::optional(number) : std::nullopt;
}

Entry Entry::of(simdjson::dom::element event) {
  constexpr double kMostSeconds = 1e8;
  Entry entry;
  const Json& whole = entry.whole = Json(simdjson::dom::element(event));
  if (const std::optional<std::int64_t> version = numberAt(whole, "v"); version != 1) {
    throw Error(version ? fmt::format("it has version {}, and this release reads 1", *version)
                        : "it has no version");
  }
  entry.time = parseTime(viewAt(whole, "time"));
  entry.pid = static_cast<int>(numberAt(whole, "pid").value_or(0));
  entry.tid = static_cast<int>(numberAt(whole, "tid").value_or(entry.pid));
  entry.exe = textAt(whole, "exe");
  entry.action = viewAt(whole, "action");
  entry.args = whole["args"];
  // A row of audit's summary has a call's name too.
  entry.syscall = entry.args.error() == simdjson::SUCCESS ? viewAt(whole, "syscall") : "";
  if (const std::optional<Sys> id = findCall(entry.syscall)) {
    entry.call = &callInfo(*id);
  }
  entry.path = textAt(whole, "path");
  entry.result = numberAt(whole, "result");
  entry.error = viewAt(whole, "errno");
  if (double seconds = 0; whole["duration"].get(seconds) == simdjson::SUCCESS) {
    entry.duration = std::llround(std::clamp(seconds, 0.0, kMostSeconds) * 1e6);
  }
  entry.isWaiting = entry.action == "note" && whole["waiting"].error() == simdjson::SUCCESS;
  return entry;
}

std::string Entry::address() const {
  std::string text = textAt(args, "addr");
  for (const char* message : {"msg", "msgvec"}) {
    text = text.empty() ? textAt(args[message], "peer") : text;
  }
  // What could not be read shows as its place in memory.
  return text.starts_with("0x") ? "" : text;
}

std::string Entry::subject() const {
  if (!path.empty()) {
    return path;
  }
  if (std::string named = has(Effect::NamesConnect | Effect::NamesBind) ? address() : "";
      !named.empty()) {
    return named;
  }
  if (std::string polled = textAt(args["fds"].at(0), "fd_target"); !polled.empty()) {
    return polled;
  }
  if (call == nullptr || call->args.empty() || call->args[0].meaning != IntMeaning::Descriptor) {
    return {};
  }
  const std::string_view name = call->args[0].name;
  const std::string target = textAt(args, fmt::format("{}_target", name));
  return target.empty() ? fmt::format("descriptor {}", numberAt(args, name).value_or(-1)) : target;
}

std::string Entry::callText() const {
  const std::string what = subject();
  return what.empty() ? std::string(syscall) : fmt::format("{} {}", syscall, what);
}

}  // namespace chaperone::report
