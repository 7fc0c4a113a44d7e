// `chaperone list`.

#include <fmt/format.h>

#include <ranges>

#include "chaperone/rule_file.h"
#include "monitor/installation.h"
#include "monitor/subcommands.h"
#include "runtime/base/printable.h"
#include "runtime/base/text_file.h"
#include "specc/bounds.h"

namespace chaperone {
namespace {

void printSupervisor(const Plugin& plugin) {
  fmt::print("  {}: {}\n", printable(plugin.name), printable(plugin.summary));
  for (const Parameter& parameter : plugin.parameters) {
    fmt::print("      -p {:<16} {}\n",
               printable(fmt::format("{}={}", parameter.name, parameter.defaultValue)),
               printable(parameter.help));
  }
}

// Each declaration in the standard interface, with the comment above it.
void printEvents() {
  const std::string text =
      readWholeFile(installedFile("share/chaperone/interfaces/linux.sup"), specc::kMaxFileSize);
  std::string_view comment;
  for (const auto range : std::views::split(text, '\n')) {
    const std::string_view line(range.begin(), range.end());
    if (constexpr std::string_view kEvent = "event "; line.starts_with(kEvent)) {
      fmt::print("  {}\n      {}\n", line.substr(kEvent.size(), line.find(" ::=") - kEvent.size()),
                 comment);
    }
    comment = line.substr(std::min(line.find_first_not_of("/ "), line.size()));
  }
}

}  // namespace

int listCommand(Words words) {
  Catalog catalog = openCatalog();
  if (!words.empty()) {
    for (const std::string& name : words) {
      printSupervisor(catalog.load(name));
    }
    return 0;
  }
  fmt::print("Supervisors, with their parameters and defaults:\n");
  for (const std::string& name : catalog.bundledNames()) {
    printSupervisor(catalog.load(name));
  }
  fmt::print("\nProfiles, for confine --profile, in {}:\n",
             printable(installedFile("share/chaperone/profiles")));
  for (const auto& [name, file] : bundledProfiles()) {
    const std::string text = readWholeFile(file, kMaxRuleFileSize);
    const std::string_view comment = std::string_view(text).substr(0, text.find('\n'));
    fmt::print("  {:<10} {}\n", printable(name), printable(comment.substr(comment.find(' ') + 1)));
  }
  fmt::print("\nAbstract events, for specs that 'import linux':\n");
  printEvents();
  fmt::print("\nClasses of calls:\n");
  for (const CallClass& callClass : callClasses()) {
    fmt::print("  {:<10} {}\n", callClass.name, callClass.summary);
  }
  return 0;
}

}  // namespace chaperone
