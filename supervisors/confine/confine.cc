// Lets a command use its inputs and the system, and nothing else. docs/confine.md is the guide.

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <memory>

#include "asker.h"
#include "chaperone/plugin.h"
#include "exec_watch.h"
#include "explainer.h"
#include "fence_fit.h"
#include "judge.h"
#include "own_terminals.h"
#include "paths.h"
#include "profiles.h"
#include "program_question.h"
#include "terminal_question.h"
#include "tree_limits.h"

namespace confine {
namespace {

using namespace chaperone;

// For output that is still on its way through other processes, such as a shell's >(...).
constexpr int kGraceMilliseconds = 1000;

bool asks(const Setup& setup) { return setup.flag("ask") || !setup.text("ask-with").empty(); }

// What the whole tree shares.
struct Run {
  Run(Setup& setup, const std::vector<Rule>& rules)
      : limits(rules), sandbox(setup, rules, setup.flag("explain") || asks(setup)) {}

  TreeLimits limits;
  Sandbox sandbox;
  OwnTerminals terminals;
  FenceFit fit;
  MonitorChecks checks;
  Subscription judged;
  bool reportsDenials = false;
  std::optional<Explainer> explainer;
  std::optional<Asker> asker;
  std::string firstDenial;
  std::size_t leftBehind = 0;
  std::string firstLeftBehind;
  int timekeeper = 0;  // the process whose timer serves the whole tree
};

MonitorChecks checksBeside(const FilePolicy& files, const Launch& launch) {
  const Fence::Coverage& coverage = launch.fenceCoverage;
  const bool reading = !files.isFenceExactForReading();
  return {.reading = reading,
          .writing = reading || !files.isFenceExactForWriting() || launch.needsChangesJudged,
          .truncation = !coverage.truncation,
          .signals = !coverage.signals,
          .outsiders = false};
}

std::int64_t millisecondsUntil(Clock::time_point time) {
  return std::max<std::int64_t>(
      std::chrono::ceil<std::chrono::milliseconds>(time - Clock::now()).count(), 1);
}

class Confine final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"profile", "", "a file of rules"},
      Parameter{"rules", "", "further rules, as the lines of a profile"},
      Parameter{"engine", "auto", "auto uses Landlock where it can; monitor never does"},
      Parameter{"explain", "false", "see every denial, and end with the options that allow them"},
      Parameter{"ask", "false", "ask on the terminal before a denial"},
      Parameter{"ask-with", "", "ask this program instead"},
      Parameter{"ask-profile", "", "the profile to which the answer 'always' adds"},
      Parameter{"terminal", "-1", "the descriptor to ask on, if not standard input or error"},
      Parameter{"keep-daemons", "false", "let other processes run on when the command has ended"},
      Parameter{"events", "true", "write an event for each denial that the monitor decides"},
  };

  void configure(Setup& setup) override {
    Launch& launch = setup.launch();
    std::vector<Rule> rules = readOptions(setup.text("rules"));
    if (const std::string& profile = setup.text("profile"); !profile.empty()) {
      rules.insert(rules.begin(), {Word::Include, joinPath(".", profile)});
    }
    std::vector<Rule> given = rules;
    rules = withIncludes(rules, setup.startDirectory(), launch.trustedFiles);
    // No answer could open a fence.
    const bool isFenced = setup.choice("engine", {"auto", "monitor"}) == "auto" &&
                          launch.fenceCoverage.files && !asks(setup);
    const std::string askingProgram = guardAskingFiles(setup);

    const std::vector<std::string> inherited = launch.environment;
    run_ = std::make_shared<Run>(setup, rules);
    if (setup.flag("explain")) {
      std::ranges::move(rules, std::back_inserter(given));
      run_->explainer.emplace(std::move(given), SilentCauses(inherited, launch, run_->sandbox));
    }
    run_->reportsDenials = run_->explainer || setup.flag("events");
    launch.dropsPrivileges = true;
    launch.forbidsCoreDumps = true;
    if (!setup.flag("keep-daemons")) {
      launch.graceMilliseconds = kGraceMilliseconds;
    }
    if (isFenced) {
      const FilePolicy& files = run_->sandbox.files;
      // A fence denies in silence, so to explain, the monitor must get there first.
      if (run_->fit.takeOver(launch.fences.emplace_back(files.fence()), files.hasNamedFiles()) &&
          !run_->explainer) {
        run_->checks = checksBeside(files, launch);
      }
    }
    addCalls(setup, run_->checks);
    if (!run_->checks.writing) {
      setup.lockNamesSeldom();
    }
    execs_.configure(setup, run_->sandbox, run_->checks.reading);
    addRemovalResults(setup.exits(), run_->sandbox.files);
    addMappingCalls(setup.entries(), run_->sandbox);
    run_->judged = setup.entries();
    if (run_->sandbox.names) {
      addNameServerCalls(setup.exits());
    }
    PrivateNames::addCreatingCalls(setup.entries());
    PrivateNames::addUsingCalls(setup.laterEntries());
    OwnTerminals::addCreatingCalls(setup.entries());
    OwnTerminals::addUsingCalls(setup.laterEntries());
    run_->limits.addCalls(setup);
    run_->fit.addCalls(setup);
    if (run_->explainer) {
      SilentCauses::addCalls(setup.entries());
    }
    if (asks(setup)) {
      prepareToAsk(setup, askingProgram, inherited);
    }
  }

  void any_entry(Call& call) override {
    CallContext context{*this, call, run_->sandbox, true};
    if (run_->asker && run_->asker->shieldsQuestion(context)) {
      return;
    }
    const bool isJudged = isAmong(call, run_->judged);
    const bool isSettled = isOwnAffair(context, isJudged);
    if (!isSettled && isJudged) {
      call.info().has(Effect::NamesRun) ? execs_.onEntry(context) : judge(context);
    }
    if (run_->asker && run_->asker->asksAbout(context)) {
      return;
    }
    if (run_->explainer) {
      run_->explainer->causes().noteCall(context);
    }
    if (!isSettled && context.verdict.denials.empty() && !context.verdict.answer) {
      run_->fit.handle(context, isJudged);
      run_->limits.onEntry(context, isCommand_);
    }
    for (const Denial& denial : context.verdict.denials) {
      note(denial);
    }
    if (!context.verdict.denials.empty()) {
      const Denial& denial = context.verdict.denials.front();
      run_->reportsDenials ? abort(denial.error, denial.message, {}) : fake(-denial.error, {});
    } else if (context.verdict.answer) {
      fake(*context.verdict.answer, {});
    }
  }

  void onVerdict(Call& /*call*/, bool /*isDenied*/) override {
    if (run_->asker && !isDeferred(tid())) {
      run_->sandbox.approvals.spend(tid());
    }
  }

  void onReadable(int fd) override {
    if (run_->asker) {
      run_->asker->onReadable(*this, run_->sandbox, fd);
    }
  }

  void any_exit(Call& call, Integer& /*result*/) override {
    CallContext context{*this, call, run_->sandbox, true};
    if (call.info().has(Effect::NamesRun) && call.error() != 0) {
      execs_.onFailure(*this);
    }
    noteRemoval(context);
    judgeNetResult(context);
    hideNameServer(context);
    noteLookups(false);
    run_->limits.onExit(context);
  }

  void onSignal(Signal& signal) override { run_->limits.onSignal(*this, signal, isCommand_); }

  void onFork(int parentPid) override {
    isCommand_ = false;
    run_->limits.onFork(parentPid);
    noteProcess();
    keepTime();
  }

  void onTimer() override {
    if (run_->timekeeper == pid()) {
      run_->fit.look(*this);
    }
    keepTime();
  }

  void onExec() override {
    run_->limits.onExec(pid());
    noteProcess();
    keepTime();
    if (run_->explainer) {
      run_->explainer->causes().noteProgram(executable());
    }
    if (const auto denials = execs_.onStart(*this, run_->sandbox); !denials.empty()) {
      note(denials.front());
      kill(SIGKILL, denials.front().message, {});
    }
  }

  void onProcessEnd(const ProcessEnd& end) override {
    execs_.onEnd(pid());
    if (isCommand_ && run_->asker) {
      run_->asker->close(*this);
    }
    noteLookups(isCommand_);
    run_->limits.onProcessEnd(pid());
    run_->timekeeper = run_->timekeeper == pid() ? 0 : run_->timekeeper;
    if (run_->limits.haveEndedTree() && !run_->explainer) {
      return;
    }
    if (end.wasLeftBehind && run_->leftBehind++ == 0) {
      run_->firstLeftBehind = nameOf(executable());
    }
    const bool wasStopped = end.signal == SIGINT || end.signal == SIGTERM || end.signal == SIGHUP ||
                            end.signal == SIGPIPE || end.signal == SIGKILL;
    const bool hasFailed = end.exitCode != 0 || (end.signal != 0 && !wasStopped);
    if (isCommand_ && run_->explainer) {
      run_->explainer->onCommandEnd(*this, run_->sandbox, hasFailed);
    } else if (isCommand_ && hasFailed && !run_->limits.haveRefusedProcess()) {
      log("the command failed{}; --explain shows what was denied, and the options that allow it",
          run_->firstDenial.empty() ? "" : " (it " + run_->firstDenial + ")");
    }
  }

  void onTreeEnd() override {
    if (const std::size_t count = run_->leftBehind; count > 0) {
      log("killed {}{}, which outlived the command; --keep-daemons would allow that",
          run_->firstLeftBehind, count > 1 ? " and " + toText(count - 1) + " more" : "");
    }
    run_->sandbox.ipc.removeAll();
    const std::string news = run_->sandbox.directory.close();
    if (!news.empty()) {
      log("{}", news);
    }
    if (run_->explainer) {
      run_->explainer->onTreeEnd(*this, run_->sandbox, !news.empty());
    }
  }

 private:
  // Returns the program of --ask-with, if there is one.
  static std::string guardAskingFiles(const Setup& setup) {
    const std::string& name = setup.text("ask-with");
    std::string program = name.empty() ? "" : findAskingProgram(name, setup.startDirectory());
    for (const std::string& file : {program, setup.text("ask-profile")}) {
      if (!file.empty()) {
        setup.launch().trustedFiles.push_back(file);
      }
    }
    return program;
  }

  void prepareToAsk(Setup& setup, const std::string& program,
                    const std::vector<std::string>& environment) {
    Sandbox& sandbox = run_->sandbox;
    sandbox.directory.expectOldFiles();
    setup.exits().add(callsWith(Effect::NamesRemove | Effect::NamesRename));
    run_->asker.emplace(
        setup,
        program.empty()
            ? askOnTerminal(setup, static_cast<int>(setup.integer("terminal", -1, INT_MAX)))
            : askProgram(setup, program, environment, sandbox.files),
        setup.text("ask-profile"));
  }

  void noteProcess() {
    if (run_->asker) {
      run_->asker->noteProcess(pid());
    }
  }

  // The command is the timekeeper while it lives. The others stand by to take over.
  void keepTime() {
    constexpr std::int64_t kStandByMilliseconds = 200;
    run_->timekeeper = run_->timekeeper == 0 ? pid() : run_->timekeeper;
    constexpr std::int64_t kLookMilliseconds = 50;
    std::int64_t period = run_->limits.needTimer() ? kStandByMilliseconds : 0;
    if (run_->timekeeper == pid()) {
      const auto next = run_->limits.enforce(*this, run_->sandbox, isCommand_);
      period = next ? millisecondsUntil(*next) : 0;
      if (run_->fit.wantsLooks() && (period == 0 || period > kLookMilliseconds)) {
        period = kLookMilliseconds;
      }
    }
    if (std::exchange(timerPeriod_, period) != period) {
      setTimer(period);
    }
  }

  void noteLookups(bool isLast) {
    for (const Denial& denial : run_->sandbox.names
                                    ? run_->sandbox.names->book().takeDenials(isLast)
                                    : std::vector<Denial>{}) {
      note(denial);
      if (run_->reportsDenials) {
        report({.action = Action::Deny, .message = denial.message, .where = {}});
      }
    }
  }

  // Leads the call to what is the tree's own. True if that has settled it.
  bool isOwnAffair(CallContext& context, bool isJudged) {
    Sandbox& sandbox = run_->sandbox;
    try {
      sandbox.privateNames.redirect(*this, sandbox.files, sandbox.directory, isJudged);
      return run_->terminals.handle(context);
    } catch (const ArgumentError&) {
      return false;  // the verdict or the fence is what counts
    }
  }

  void note(const Denial& denial) {
    if (run_->explainer) {
      run_->explainer->add(denial, executable());
    } else if (!denial.isHarmless && run_->firstDenial.empty() &&
               denial.phrasing == Phrasing::Prohibition) {
      run_->firstDenial = denial.message;
    }
  }

  std::shared_ptr<Run> run_;
  bool isCommand_ = true;
  std::int64_t timerPeriod_ = 0;
  ExecWatch execs_;
};

}  // namespace
}  // namespace confine

CHAPERONE_SUPERVISOR(confine::Confine, "confine",
                     "lets a command use its inputs and the system, and nothing else")
