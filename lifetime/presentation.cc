#include "lifetime/presentation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "chaperone/text.h"

namespace lifetime {
namespace {

using namespace chaperone;
using Site = std::pair<const std::vector<std::string>, Sums>;

// By bytes times seconds, so that neither a flicker of many bytes nor one old byte leads.
std::vector<const Site*> ranked(const Measurement& measurement) {
  std::vector<const Site*> sites;
  for (const Site& site : measurement.sites) {
    if (site.second.lingering.bytes > 0) {
      sites.push_back(&site);
    }
  }
  std::ranges::stable_sort(sites, std::greater(),
                           [](const Site* site) { return site->second.lingering.sum; });
  return sites;
}

std::string sizeText(double bytes) {
  if (bytes < 1e4) {
    return fmt::format("{:.0f} B", bytes);
  }
  return bytes < 1e7 ? fmt::format("{:.0f} kB", bytes / 1e3)
                     : fmt::format("{:.0f} MB", bytes / 1e6);
}

// Its name may follow a result's type, and its arguments may hold anything.
bool isOfStandardLibrary(const std::string& frame) {
  const std::string name = frame.substr(0, frame.find_first_of("<("));
  return name.starts_with("operator new") || name.find("std::") != std::string::npos ||
         name.find("__gnu_cxx::") != std::string::npos;
}

Value count(double number) { return unsignedValue(static_cast<std::uint64_t>(number)); }

Value object(std::vector<Field> fields) {
  return {.kind = Value::Kind::Object, .fields = std::move(fields)};
}

Value valueOf(const Times& times) {
  return object({{"bytes", count(times.bytes)},
                 {"mean", decimalValue(times.mean())},
                 {"deviation", decimalValue(times.deviation())}});
}

}  // namespace

std::string asText(const Measurement& measurement) {
  constexpr std::size_t kMostSites = 5;
  constexpr std::size_t kMostFrames = 4;
  const Sums& total = measurement.total;
  std::string text = fmt::format("{:<32}{:>8.2f} s\n{:<32}{:>10}\n", "Run time",
                                 measurement.seconds, "Allocated", sizeText(total.allocated));
  const auto addRow = [&](const char* bytes, const char* lifetime, const Times& times) {
    text += fmt::format("{:<32}{:>10}", bytes, sizeText(times.bytes));
    text += times.bytes == 0 ? "\n"
                             : fmt::format("   {:<8}lifetime {:.3f} s, deviation {:.3f} s\n",
                                           lifetime, times.mean(), times.deviation());
  };
  addRow("Written", "ideal", total.ideal);
  addRow("Written and freed", "secure", total.secure);
  addRow("Written, freed and overwritten", "natural", measurement.natural);
  text +=
      fmt::format("{:<32}{:>10}   which outlives all of those\n", "Freed, and never overwritten",
                  sizeText(total.secure.bytes - measurement.natural.bytes));
  const std::vector<const Site*> sites = ranked(measurement);
  text += sites.empty() ? "" : "\nWhere data lingers longest after its last read:\n";
  for (std::size_t i = 0; i < std::min(sites.size(), kMostSites); ++i) {
    const auto& [frames, sums] = *sites[i];
    const double unfreed = sums.ideal.bytes - sums.secure.bytes;
    text += fmt::format("{:>10} for {:.3f} s{}\n", sizeText(sums.lingering.bytes),
                        sums.lingering.mean(),
                        unfreed > 0 ? fmt::format("; {} never freed", sizeText(unfreed)) : "");
    const auto first = std::ranges::find_if_not(frames, isOfStandardLibrary);
    const std::span<const std::string> own(first != frames.end() ? first : frames.begin(),
                                           frames.end());
    for (std::size_t depth = 0; depth < std::min(own.size(), kMostFrames); ++depth) {
      text += fmt::format("{:>14} {}\n", depth == 0 ? "from" : "by", printable(own[depth]));
    }
  }
  return text;
}

std::string asJson(const Measurement& measurement) {
  Value sites{.kind = Value::Kind::List};
  for (const Site* site : ranked(measurement)) {
    const auto& [frames, sums] = *site;
    Value stack{.kind = Value::Kind::List};
    for (const std::string& frame : frames) {
      stack.fields.push_back({"", textValue(frame)});
    }
    sites.fields.push_back({"", object({{"stack", stack},
                                        {"blocks", count(sums.blocks)},
                                        {"allocated", count(sums.allocated)},
                                        {"ideal", valueOf(sums.ideal)},
                                        {"secure", valueOf(sums.secure)},
                                        {"lingering", valueOf(sums.lingering)}})});
  }
  return toJson(object({{"v", signedValue(1)},
                        {"run_time", decimalValue(measurement.seconds)},
                        {"processes", signedValue(measurement.processes)},
                        {"allocated", count(measurement.total.allocated)},
                        {"ideal", valueOf(measurement.total.ideal)},
                        {"secure", valueOf(measurement.total.secure)},
                        {"natural", valueOf(measurement.natural)},
                        {"sites", sites}})) +
         "\n";
}

}  // namespace lifetime
