// `chaperone run` and `chaperone attach`.

#include "monitor/supervise.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "arch/linux/guards/guards.h"
#include "arch/linux/host/kernel_version.h"
#include "arch/linux/launch/launch_terms.h"
#include "arch/linux/launch/launcher.h"
#include "monitor/emulation.h"
#include "monitor/installation.h"
#include "monitor/options.h"
#include "monitor/subcommands.h"
#include "runtime/base/write_fully.h"
#include "runtime/event_loop.h"
#include "runtime/log/event_log.h"

namespace chaperone {
namespace {

Policy choosePolicy(const Options& options, Catalog& catalog, Launch* launch) {
  Policy policy{.reportsStops = options.wantsStats};
  for (const SupervisorChoice& choice : options.supervisors) {
    policy.stack.push_back(&catalog.configure(choice.name, choice.settings, launch));
  }
  if (options.mappingFile) {
    policy.addMappings(*options.mappingFile, catalog);
  }
  rejectIdleWindowHooks(policy);
  return policy;
}

std::vector<std::string> trustedFiles(const Options& options, std::vector<std::string> files) {
  std::ranges::move(installedFiles(), std::back_inserter(files));
  for (const std::optional<std::string>& file : {options.logFile, options.mappingFile}) {
    if (file) {
      files.push_back(*file);
    }
  }
  for (const SupervisorChoice& choice : options.supervisors) {
    if (choice.name.find_first_of("/.") != std::string::npos) {
      files.push_back(choice.name);
    }
  }
  return files;
}

int parsePid(const std::string& word) {
  int pid = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), pid);
  if (error != std::errc{} || end != word.data() + word.size() || pid <= 0) {
    throw Error(fmt::format("'{}' is not a process id", word));
  }
  return pid;
}

// One word may hold several, as that of `"$(pgrep nginx)"` does.
std::vector<int> parsePids(const std::vector<std::string>& operands) {
  constexpr std::string_view kSeparators = ", \t\n";
  std::vector<int> pids;
  for (const std::string& word : operands) {
    for (std::size_t start = word.find_first_not_of(kSeparators); start != std::string::npos;) {
      const std::size_t end = word.find_first_of(kSeparators, start);
      pids.push_back(parsePid(word.substr(start, end - start)));
      start = word.find_first_not_of(kSeparators, end);
    }
  }
  if (pids.empty()) {
    throw Error("attach needs a process id, after the options; see 'chaperone --help'");
  }
  return pids;
}

}  // namespace

void superviseCommand(std::string_view subcommand, const Options& options,
                      const std::vector<std::string>& trusted) {
  if (options.operands.empty()) {
    throw Error(fmt::format("{} needs a command; see 'chaperone --help'", subcommand));
  }
  requireSupportedKernel();
  const Command command(options.operands);
  Options monitored = options;
  std::optional<Emulation> emulation = Emulation::plan(command, monitored);
  execUnderMonitor(emulation ? emulation->command() : command, [&](Handover& handover) {
    EventLog log(options.logFile);
    Catalog catalog = openCatalog();
    Launch launch = plainLaunch(command);
    launch.trustedFiles = trustedFiles(options, trusted);
    // One supervisor may have the program load a bundled library, which another must then allow.
    if (options.supervisors.size() > 1 || options.mappingFile) {
      launch.neededFiles.push_back(catalog.bundledDirectory());
    }
    if (emulation) {
      emulation->declareNeeds(launch);
    }
    Policy policy = choosePolicy(monitored, catalog, &launch);
    if (emulation) {
      emulation->keepDescriptors(launch);
    }
    handover.sendTerms(launch);
    const Guards guards(policy.findConfining() != nullptr ? Guards::Mode::Confining
                                                          : Guards::Mode::Started);
    policy.guards = guards.blueprints();
    Demands demands = policy.demands();
    if (launch.graceMilliseconds) {
      demands.graceAfterCommand.emplace(*launch.graceMilliseconds);
    }
    if (demands.recordable && log.descriptor() >= 0) {
      demands.recordable->logDescriptor = log.descriptor();
    }
    PtraceBackend backend(handover.kernel(), demands, options.pushDown);
    handover.startCommand(backend);
    log.setUrgency([&] { return backend.isBeingEnded(); });
    EventLoop(backend, policy, catalog, log).run();
    log.setUrgency({});
    log.drain(LinuxKernel::isToldToQuit);
  });
}

int runCommand(Words words) {
  const Options options = parseOptions(words);
  if (options.wantsHelp) {
    return helpCommand({});
  }
  superviseCommand("run", options);
}

int attachCommand(Words words) {
  const Options options = parseOptions(words);
  if (options.wantsHelp) {
    return helpCommand({});
  }
  const std::vector<int> pids = parsePids(options.operands);
  requireSupportedKernel();
  waitForMonitor([&](Handover& handover) {
    EventLog log(options.logFile);
    Catalog catalog = openCatalog();
    Policy policy = choosePolicy(options, catalog, nullptr);
    if (const Blueprint* confining = policy.findConfining()) {
      throw Error(fmt::format(
          "{} confines, and attach cannot: it installs no filter and lets the process go; start "
          "the program with 'chaperone run'",
          confining->name()));
    }
    const Guards guards(Guards::Mode::Attached);
    policy.guards = guards.blueprints();
    PtraceBackend backend(handover.kernel(), policy.demands(), options.pushDown);
    for (const auto [pid, threads] : handover.attach(backend, pids)) {
      writeFully(STDERR_FILENO,
                 fmt::format("chaperone: attached to process {}{}\n", pid,
                             threads > 1 ? fmt::format(" ({} threads)", threads) : ""));
    }
    if (options.supervisors.empty() && !options.mappingFile) {
      writeFully(STDERR_FILENO, "chaperone: no supervisor is given; -s audit shows the calls\n");
    }
    log.setUrgency([&] { return backend.isBeingEnded(); });
    EventLoop(backend, policy, catalog, log).run();
    log.releaseStreams();
    log.setUrgency({});
    handover.finishAttach();
    backend.finishTransfers();
    log.drain(LinuxKernel::isToldToQuit);
  });
  return 0;
}

}  // namespace chaperone
