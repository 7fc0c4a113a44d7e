#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chaperone/plugin.h"
#include "runtime/loading/blueprint.h"

namespace chaperone {

// Finds supervisors by name or file, and owns them until the monitor ends. Each throws Error.
class Catalog {
 public:
  Catalog(std::string bundledDirectory, std::string startDirectory)
      : bundledDirectory_(std::move(bundledDirectory)),
        startDirectory_(std::move(startDirectory)) {}

  [[nodiscard]] const std::string& startDirectory() const { return startDirectory_; }
  [[nodiscard]] const std::string& bundledDirectory() const { return bundledDirectory_; }
  [[nodiscard]] std::vector<std::string> bundledNames() const;

  // Makes a supervisor that is linked into this program known under its own name.
  void add(Plugin plugin);

  // Returns the name of the library for a spec that is named from a start directory.
  using SpecCompiler = std::function<std::string(const std::string&, const std::string&)>;
  void setSpecCompiler(SpecCompiler compiler) { compileSpec_ = std::move(compiler); }

  const Plugin& load(std::string_view supervisor);

  // Each call makes a new one, with shared state of its own.
  const Blueprint& configure(std::string_view supervisor, const Settings& settings,
                             Launch* launch = nullptr);

  // The same one for the same words, so that every process that switches to it shares its state.
  const Blueprint& configureOnce(std::string_view supervisor, const Settings& settings);

  [[nodiscard]] const std::vector<std::unique_ptr<Blueprint>>& blueprints() const {
    return blueprints_;
  }

 private:
  [[nodiscard]] std::string locate(std::string_view supervisor) const;
  Plugin loadFile(std::string_view supervisor);

  std::string bundledDirectory_;
  std::string startDirectory_;
  SpecCompiler compileSpec_;
  std::map<std::string, Plugin, std::less<>> plugins_;
  std::vector<std::unique_ptr<Blueprint>> blueprints_;
  std::map<std::pair<std::string, Settings>, const Blueprint*> configured_;
};

}  // namespace chaperone
