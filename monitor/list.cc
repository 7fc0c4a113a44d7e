// `chaperone list`.

#include <fmt/core.h>

#include "monitor/installation.h"
#include "monitor/subcommands.h"
#include "runtime/printable.h"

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
  fmt::print("\nClasses of calls:\n");
  for (const CallClass& callClass : callClasses()) {
    fmt::print("  {:<10} {}\n", callClass.name, callClass.summary);
  }
  return 0;
}

}  // namespace chaperone
