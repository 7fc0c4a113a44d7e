#include "turns.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>

#include "chaperone/errors.h"

namespace inject {
namespace {

using chaperone::Error;

bool skip(std::string_view& text, std::string_view word) {
  const bool isThere = text.starts_with(word);
  text.remove_prefix(isThere ? word.size() : 0);
  return isThere;
}

// 0 if the text starts with none.
template <class Number>
Number takeNumber(std::string_view& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(error == std::errc{} ? static_cast<std::size_t>(end - text.data()) : 0);
  return number;
}

double parseProbability(const std::string& whole) {
  std::string_view text = whole;
  auto probability = takeNumber<double>(text);
  probability /= skip(text, "%") ? 100 : 1;
  const bool isInRange = probability > 0 && probability <= 1;
  if (!text.empty() || !isInRange) {
    throw Error("parameter 'probability' cannot be '" + whole +
                "'; use a number above 0 and up to 1, such as 0.05, or 5%");
  }
  return probability;
}

}  // namespace

void Turns::configure(const chaperone::Setup& setup) {
  std::string_view text = setup.text("nth");
  bool isValid = true;
  for (bool hasMore = true; hasMore; hasMore = skip(text, ",")) {
    Range& range = ranges_.emplace_back(takeNumber<std::int64_t>(text));
    const bool hasEnd = skip(text, "..") || skip(text, "-");
    range.last = hasEnd ? takeNumber<std::int64_t>(text) : range.first;
    if (skip(text, "+")) {
      range.last = hasEnd ? range.last : INT64_MAX;
      range.step = text.empty() || text.starts_with(',') ? 1 : takeNumber<std::int64_t>(text);
    }
    isValid &= range.first > 0 && range.last >= range.first && range.step > 0;
  }
  if (!isValid || !text.empty()) {
    throw Error("parameter 'nth' cannot be '" + setup.text("nth") +
                "'; use 3 for only the third matching call, 3+ for it and all later ones, 3..6 for "
                "a range, 3+2 for every second from it on, or several with commas");
  }
  probability_ = parseProbability(setup.text("probability"));
  random_.seed(static_cast<std::uint64_t>(setup.integer("seed")));
}

// The standard fixes the engine's numbers but no distribution's, so we scale them ourselves.
bool Turns::hitsNext() {
  constexpr int kFractionBits = 53;
  const double draw =
      std::ldexp(static_cast<double>(random_() >> (64 - kFractionBits)), -kFractionBits);
  ++count_;
  return draw < probability_ && std::ranges::any_of(
                                    ranges_,
                                    [&](const Range& range) {
                                      return count_ >= range.first && count_ <= range.last &&
                                             (count_ - range.first) % range.step == 0;
                                    });
}

}  // namespace inject
