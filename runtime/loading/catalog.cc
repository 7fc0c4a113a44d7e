#include "runtime/loading/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "runtime/base/suggestion.h"
#include "runtime/loading/plugin_loader.h"

namespace chaperone {

namespace fs = std::filesystem;

std::vector<std::string> Catalog::bundledNames() const {
  std::vector<std::string> names;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(bundledDirectory_, absent)) {
    if (entry.path().extension() == ".so") {
      names.push_back(entry.path().stem());
    }
  }
  std::ranges::sort(names);
  return names;
}

std::string Catalog::locate(std::string_view supervisor) const {
  if (supervisor.find('/') != std::string_view::npos || supervisor.ends_with(".so")) {
    return supervisor.starts_with('/') ? std::string(supervisor)
                                       : fmt::format("{}/{}", startDirectory_, supervisor);
  }
  std::string file = fmt::format("{}/{}.so", bundledDirectory_, supervisor);
  if (std::error_code absent; fs::exists(file, absent)) {
    return file;
  }
  const std::vector<std::string> names = bundledNames();
  if (names.empty()) {
    throw Error(fmt::format("unknown supervisor '{}'; no bundled ones are in {}", supervisor,
                            bundledDirectory_));
  }
  throw Error(fmt::format("unknown supervisor '{}'; give a file or one of: {}", supervisor,
                          listNames(std::vector<std::string_view>(names.begin(), names.end()))));
}

Plugin Catalog::loadFile(std::string_view supervisor) {
  if (!supervisor.ends_with(".sup")) {
    return loadPlugin(locate(supervisor));
  }
  if (!compileSpec_) {
    throw Error(fmt::format("{} is a spec; compile it with specc first", supervisor));
  }
  return loadPlugin(compileSpec_(startDirectory_, std::string(supervisor)));
}

void Catalog::add(Plugin plugin) {
  const std::string name(plugin.name);
  plugins_.emplace(name, std::move(plugin));
}

const Plugin& Catalog::load(std::string_view supervisor) {
  auto found = plugins_.find(supervisor);
  if (found == plugins_.end()) {
    found = plugins_.emplace(supervisor, loadFile(supervisor)).first;
  }
  return found->second;
}

const Blueprint& Catalog::configure(std::string_view supervisor, const Settings& settings,
                                    Launch* launch) {
  const Blueprint& blueprint = *blueprints_.emplace_back(
      std::make_unique<Blueprint>(load(supervisor), settings, startDirectory_, launch));
  for (const std::string& next : blueprint.preloads()) {
    load(next);
  }
  return blueprint;
}

const Blueprint& Catalog::configureOnce(std::string_view supervisor, const Settings& settings) {
  const Blueprint*& blueprint = configured_[{std::string(supervisor), settings}];
  if (blueprint == nullptr) {
    blueprint = &configure(supervisor, settings);
  }
  return *blueprint;
}

}  // namespace chaperone
