#include "monitor/emulation.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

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
  const std::string emulator = installedFile("bin/ghost-emu");
  if (::access(emulator.c_str(), X_OK) != 0) {
    throw Error(fmt::format("'{}' is a SPARC program, and the emulator {} cannot be run: {}",
                            command.file(), emulator, std::strerror(errno)));
  }
  Emulation emulation;
  std::vector<std::string>& words = emulation.words_ = {emulator, "--monitored"};
  emulation.neededFiles_ = {emulator, catalog.bundledDirectory(), ghost::kDefaultSysroot};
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
      words.insert(words.end(), {"-s", emulation.passLibrary(libraryOf(plugin))});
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
    words.insert(words.end(), {"--log-fd", emulation.pass(LogFile(*options.logFile).descriptor())});
  }
  words.insert(words.end(), {"--argv0", command.words().front(), "--", command.file()});
  words.insert(words.end(), command.words().begin() + 1, command.words().end());
  return emulation;
}

std::string Emulation::pass(int fd) {
  const Descriptor& copy = passed_.emplace_back(::fcntl(fd, F_DUPFD, STDERR_FILENO + 1));
  if (!copy) {
    throw Error(fmt::format("cannot pass a descriptor to the emulator: {}", std::strerror(errno)));
  }
  return std::to_string(passedNumbers_.emplace_back(copy.get()));
}

// A compiled spec has only a descriptor. The copy is sealed, since the guest can reach it by name.
std::string Emulation::passLibrary(const std::string& file) {
  constexpr std::string_view kDirectory = "/proc/self/fd/";
  constexpr std::size_t kMaxSize = 1 << 30;
  if (!file.starts_with(kDirectory)) {
    return neededFiles_.emplace_back(file);
  }
  const Descriptor original(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor copy(::memfd_create("supervisor", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (::sendfile(copy.get(), original.get(), nullptr, kMaxSize) <= 0 ||
      ::fcntl(copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    throw Error(fmt::format("cannot pass a spec to the emulator: {}", std::strerror(errno)));
  }
  return std::string(kDirectory) + pass(copy.get());
}

void Emulation::declareNeeds(Launch& launch) {
  passed_.clear();
  launch.neededFiles.insert(launch.neededFiles.end(), neededFiles_.begin(), neededFiles_.end());
}

void Emulation::keepDescriptors(Launch& launch) const {
  if (auto& kept = launch.keptDescriptors) {
    kept->insert(kept->end(), passedNumbers_.begin(), passedNumbers_.end());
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
