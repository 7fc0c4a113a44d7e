#include "lifetime/measurement.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <utility>

namespace lifetime {
namespace {

constexpr double kMillisecondsPerSecond = 1000;

double numberIn(std::istream& fields) {
  std::uint64_t bits = 0;
  fields >> bits;
  return std::bit_cast<double>(bits);
}

Times timesIn(std::istream& fields) {
  return {numberIn(fields), numberIn(fields), numberIn(fields)};
}

}  // namespace

void Times::operator+=(const Times& more) {
  *this = {bytes + more.bytes, sum + more.sum, squares + more.squares};
}

double Times::mean() const { return bytes > 0 ? sum / bytes / kMillisecondsPerSecond : 0; }

double Times::deviation() const {
  const double variance = bytes > 0 ? (squares / bytes) - (sum / bytes * sum / bytes) : 0;
  return std::sqrt(std::max(variance, 0.0)) / kMillisecondsPerSecond;
}

void Sums::operator+=(const Sums& more) {
  allocated += more.allocated;
  blocks += more.blocks;
  ideal += more.ideal;
  secure += more.secure;
  lingering += more.lingering;
}

void Measurement::read(const std::string& file) {
  std::stringstream text;
  text << std::ifstream(file).rdbuf();
  if (!text.view().ends_with("\nend\n")) {
    return;
  }
  ++processes;
  std::vector<std::string> frames;
  for (std::string word, rest; text >> word && std::getline(text, rest);) {
    std::istringstream fields(rest);
    if (word == "frame") {
      frames.push_back(rest.substr(1));
    } else if (word == "natural") {
      natural += timesIn(fields);
    } else if (word == "site") {
      const Sums sums{numberIn(fields), numberIn(fields), timesIn(fields), timesIn(fields),
                      timesIn(fields)};
      total += sums;
      sites[std::exchange(frames, {})] += sums;
    }
  }
}

}  // namespace lifetime
