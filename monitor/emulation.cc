#include "monitor/emulation.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "ghost-emu/loader/sparc_header.h"
#include "monitor/installation.h"
#include "runtime/log_file.h"
#include "runtime/plugin_loader.h"

namespace chaperone {

std::optional<Emulation> Emulation::plan(const Command& command, Options& options) {
  if (!ghost::isSparcFile(command.file())) {
    return std::nullopt;
  }
  Catalog catalog = openCatalog();
  const std::string bundled = catalog.bundledDirectory();
  const std::string emulator = bundled.substr(0, bundled.rfind("/lib/")) + "/bin/ghost-emu";
  if (::access(emulator.c_str(), X_OK) != 0) {
    throw Error(fmt::format("'{}' is a SPARC program, and the emulator {} cannot be run: {}",
                            command.file(), emulator, std::strerror(errno)));
  }
  Emulation emulation;
  std::vector<std::string>& words = emulation.words_ = {emulator, "--monitored"};
  emulation.neededFiles_ = {emulator, bundled, ghost::kDefaultSysroot};
  // As an option, since a supervisor may clear the environment.
  if (const char* sysroot = std::getenv(ghost::kSysrootVariable);
      sysroot != nullptr && *sysroot != '\0') {
    words.insert(words.end(), {"-L", sysroot});
    emulation.neededFiles_.back() = sysroot;
  }

  std::vector<SupervisorChoice> monitored;
  for (const SupervisorChoice& choice : options.supervisors) {
    const Plugin& plugin = catalog.load(choice.name);
    if (plugin.watchesWindows) {
      words.insert(words.end(), {"-s", emulation.neededFiles_.emplace_back(libraryOf(plugin))});
      for (const auto& [name, value] : choice.settings) {
        words.insert(words.end(), {"-p", fmt::format("{}={}", name, value)});
      }
    }
    if (!plugin.watchesWindows || plugin.needsMonitor()) {
      monitored.push_back(choice);
    }
  }
  options.supervisors = std::move(monitored);

  // A confined program could not open the log. The emulator hides the descriptor from its guest.
  if (options.logFile) {
    emulation.log_ = Descriptor(::fcntl(LogFile(*options.logFile).descriptor(), F_DUPFD, 3));
    emulation.logNumber_ = emulation.log_.get();
    words.insert(words.end(), {"--log-fd", std::to_string(emulation.logNumber_)});
  }
  words.insert(words.end(), {"--argv0", command.words().front(), "--", command.file()});
  words.insert(words.end(), command.words().begin() + 1, command.words().end());
  return emulation;
}

void Emulation::declareNeeds(Launch& launch) {
  log_.reset();  // the monitor has its own
  launch.neededFiles.insert(launch.neededFiles.end(), neededFiles_.begin(), neededFiles_.end());
}

void Emulation::keepLog(Launch& launch) const {
  if (launch.keptDescriptors && logNumber_ >= 0) {
    launch.keptDescriptors->push_back(logNumber_);
  }
}

void rejectIdleWindowHooks(const Policy& policy) {
  for (const Blueprint* supervisor : policy.stack) {
    if (supervisor->plugin().watchesWindows && !supervisor->plugin().needsMonitor()) {
      throw Error(
          fmt::format("{} watches register windows, so it needs a SPARC executable as the command",
                      supervisor->name()));
    }
  }
  for (const Policy::Mapping& mapping : policy.mappings) {
    if (mapping.supervisor->plugin().watchesWindows) {
      throw Error(fmt::format(
          "{} watches register windows, which a mapping file cannot ask for; give it with -s",
          mapping.supervisor->name()));
    }
  }
}

}  // namespace chaperone
