#include "monitor/emulation.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "ghost-emu/loader/sparc_header.h"
#include "monitor/installation.h"
#include "runtime/loading/plugin_loader.h"
#include "runtime/log/log_file.h"
#include "specc/spec_cache.h"

namespace chaperone {
namespace {

// Also a script whose #! line names such a program.
bool needsEmulator(std::string file) {
  constexpr int kMostInterpreters = 5;  // execve(2)
  constexpr std::size_t kLineSize = 256;
  for (int depth = 0; depth <= kMostInterpreters && !ghost::isSparcFile(file); ++depth) {
    const Descriptor script(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    std::string line(kLineSize, '\0');
    if (::pread(script.get(), line.data(), line.size() - 1, 0) < 0 || !line.starts_with("#!")) {
      return false;
    }
    line.erase(0, line.find_first_not_of(" \t", 2));
    file = line.substr(0, line.find_first_of(std::string_view(" \t\n\0", 4)));
  }
  return ghost::isSparcFile(file);
}

}  // namespace

std::optional<Emulation> Emulation::plan(const Command& command, Options& options) {
  if (!needsEmulator(command.file())) {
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
  std::vector<Descriptor> specs;
  for (const SupervisorChoice& choice : options.supervisors) {
    const bool isSpec = choice.name.ends_with(".sup");
    if (isSpec) {
      specs.push_back(
          specc::libraryForSpec(installedFile("bin/specc"), catalog.startDirectory(), choice.name));
    }
    // dlopen(3) knows a library by its name, and the monitor will use /proc/self/fd for others.
    const Plugin& plugin = catalog.load(
        isSpec ? fmt::format("/proc/thread-self/fd/{}", specs.back().get()) : choice.name);
    if (plugin.watchesWindows) {
      words.insert(words.end(),
                   {"-s", isSpec ? emulation.passSpec(libraryOf(plugin))
                                 : emulation.neededFiles_.emplace_back(libraryOf(plugin))});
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
  return std::to_string(copy.get());
}

// A compiled spec has only a descriptor. The copy is sealed, since the guest can reach it by name.
std::string Emulation::passSpec(const std::string& file) {
  constexpr std::size_t kMaxSize = 1 << 30;
  const Descriptor original(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor copy(::memfd_create("supervisor", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (::sendfile(copy.get(), original.get(), nullptr, kMaxSize) <= 0 ||
      ::fcntl(copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    throw Error(fmt::format("cannot pass a spec to the emulator: {}", std::strerror(errno)));
  }
  return "/proc/self/fd/" + pass(copy.get());
}

void Emulation::declareNeeds(Launch& launch) const {
  launch.neededFiles.insert(launch.neededFiles.end(), neededFiles_.begin(), neededFiles_.end());
}

void Emulation::keepDescriptors(Launch& launch) const {
  if (auto& kept = launch.keptDescriptors) {
    std::ranges::transform(passed_, std::back_inserter(*kept), &Descriptor::get);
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
