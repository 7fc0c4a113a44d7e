#include "chaperone/setup.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "chaperone/errors.h"
#include "runtime/base/printable.h"
#include "runtime/base/suggestion.h"

namespace chaperone {
namespace {

[[noreturn]] void reject(std::string_view name, std::string_view value, std::string_view valid) {
  throw Error(fmt::format("parameter '{}' cannot be '{}'; use {}", name, printable(value), valid));
}

bool isAmong(std::string_view value, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, value) != words.end();
}

std::string describeRange(std::int64_t least, std::int64_t most) {
  if (most != INT64_MAX) {
    return least == INT64_MIN ? fmt::format("a whole number up to {}", most)
                              : fmt::format("a whole number from {} to {}", least, most);
  }
  return least == INT64_MIN ? "a whole number that fits in 64 bits"
                            : fmt::format("a whole number from {} up that fits in 64 bits", least);
}

}  // namespace

Setup::Setup(Values values, std::string startDirectory, Launch* launch)
    : values_(std::move(values)), startDirectory_(std::move(startDirectory)), launch_(launch) {}

Launch& Setup::launch() const {
  if (launch_ == nullptr) {
    throw Error(
        "it sets the terms on which the command starts, so it cannot be attached, mapped or "
        "switched to; give it to 'chaperone run' with -s");
  }
  return *launch_;
}

const std::string& Setup::text(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) {
    throw Error(fmt::format("parameter '{}' is read but not declared; add it to kParameters",
                            printable(name)));
  }
  return found->second;
}

bool Setup::flag(std::string_view name) const {
  const std::string& value = text(name);
  if (isAmong(value, {"true", "yes", "on", "1"})) {
    return true;
  }
  if (!isAmong(value, {"false", "no", "off", "0"})) {
    reject(name, value, "true or false");
  }
  return false;
}

std::int64_t Setup::integer(std::string_view name, std::int64_t least, std::int64_t most) const {
  const std::string& value = text(name);
  const char* end = value.data() + value.size();
  std::int64_t number = 0;
  const auto [stop, error] = std::from_chars(value.data(), end, number);
  if (error != std::errc{} || stop != end || number < least || number > most) {
    reject(name, value, describeRange(least, most));
  }
  return number;
}

std::int64_t Setup::microseconds(std::string_view name) const {
  constexpr double kDay = 86'400e6;
  const std::string& value = text(name);
  const std::string digits = value.substr(0, value.find_first_not_of("0123456789."));
  // std::from_chars would have the monitor load libm.
  char* stop = nullptr;
  double number = std::strtod(digits.c_str(), &stop);
  const std::string_view unit = std::string_view(value).substr(digits.size());
  if (unit == "ms") {
    number *= 1e3;
  } else if (unit != "us") {
    number *= 1e6;
  }
  if (digits.empty() || *stop != '\0' || !isAmong(unit, {"", "s", "ms", "us"}) || number > kDay) {
    reject(name, value, "a time of up to a day, such as 0.5, 2s, 20ms or 50us");
  }
  // Rounded without libm, which every start would then have to load.
  return (static_cast<std::int64_t>(2 * number) + 1) / 2;
}

const std::string& Setup::choice(std::string_view name,
                                 std::initializer_list<std::string_view> valid) const {
  const std::string& value = text(name);
  if (!isAmong(value, valid)) {
    reject(name, value, "one of: " + listNames(valid));
  }
  return value;
}

}  // namespace chaperone
