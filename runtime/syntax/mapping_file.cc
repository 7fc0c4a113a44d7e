#include "runtime/syntax/mapping_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <set>
#include <span>
#include <utility>

#include "chaperone/errors.h"
#include "chaperone/rule_file.h"

namespace chaperone {
namespace {

constexpr std::string_view kShape = "a rule is EXECUTABLE-GLOB SUPERVISOR [KEY=VALUE]...";

Glob readGlob(const RuleLine& line, std::string_view startDirectory) {
  try {
    return {line.fields[0], startDirectory};
  } catch (const Error& error) {
    line.reject(error.what());
  }
}

std::string readSupervisor(const RuleLine& line) {
  const std::string name = line.fields.size() > 1 ? line.fields[1] : "";
  const bool isSetting = name.find('=') < name.find('/');
  if (name.empty() || isSetting) {
    line.reject(fmt::format("no supervisor after '{}'; {}", line.fields[0], kShape));
  }
  return name;
}

Settings readSettings(const RuleLine& line) {
  Settings settings;
  std::set<std::string> keys;
  for (const std::string& field : std::span(line.fields).subspan(2)) {
    const std::size_t equals = field.find('=');
    if (equals == 0 || equals == std::string::npos) {
      line.reject(fmt::format("'{}' is not KEY=VALUE; {}, with double quotes around any spaces",
                              field, kShape));
    }
    std::string key = field.substr(0, equals);
    if (!keys.insert(key).second) {
      line.reject(fmt::format("parameter '{}' is set twice", key));
    }
    settings.emplace_back(std::move(key), field.substr(equals + 1));
  }
  return settings;
}

}  // namespace

std::vector<MappingRule> readMappingFile(const std::string& file, std::string_view startDirectory) {
  std::vector<MappingRule> rules;
  for (const RuleLine& line : readRuleFile(file)) {
    Glob executable = readGlob(line, startDirectory);
    std::string supervisor = readSupervisor(line);
    Settings settings = readSettings(line);
    rules.push_back(
        {std::move(executable), std::move(supervisor), std::move(settings), line.place});
  }
  return rules;
}

std::vector<std::string> findShadowedRules(std::span<const MappingRule> rules) {
  // So that the time grows no faster than the file.
  constexpr std::size_t kMostCompared = 100;
  constexpr std::size_t kMostWarnings = 10;
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < rules.size() && warnings.size() < kMostWarnings; ++i) {
    const auto before = rules.first(std::min(i, kMostCompared));
    const auto winner = std::ranges::find_if(before, [&](const MappingRule& rule) {
      return rule.executable.covers(rules[i].executable);
    });
    if (winner != before.end()) {
      warnings.push_back(fmt::format("{}: this rule never applies, since {} fits first; swap them",
                                     rules[i].place, winner->place));
    }
  }
  return warnings;
}

}  // namespace chaperone
