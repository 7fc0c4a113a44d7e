// Runs a trusted sample past confine's judge, lets everything through, and writes down the rules
// that would have allowed what succeeded.

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <tuple>

#include "../confine/advice.h"
#include "../confine/environment.h"
#include "../confine/judge.h"
#include "../confine/own_terminals.h"
#include "../confine/paths.h"
#include "../confine/profile_writer.h"
#include "../confine/profiles.h"
#include "chaperone/plugin.h"
#include "dns_answers.h"

namespace confine {
namespace {

using namespace chaperone;

std::vector<Rule> joined(std::vector<Rule> first, const std::vector<Rule>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// What the whole tree shares.
struct Run {
  explicit Run(Setup& setup)
      : writer(joinPath(setup.startDirectory(), setup.text("profile")), "Learned from",
               setup.launch().command),
        given(readOptions(setup.text("rules"))),
        sandbox(setup,
                withIncludes(joined(writer.earlierRules(), given), setup.startDirectory(),
                             setup.launch().trustedFiles),
                true) {}

  ProfileWriter writer;
  std::vector<Rule> given;
  Sandbox sandbox;
  std::string home;  // the user's, if the sample gets it
  bool needsHome = false;
  bool hasJumpedDirectory = false;
  Advice advice;
  Advice caches;  // in the home directory, where a private one would serve as well
  HostNames names;
  bool failedToWrite = false;
};

// Programs choose among a name's addresses, so the name makes the better rule.
std::vector<Rule> withNames(std::vector<Rule> rules, const HostNames& names) {
  std::erase_if(rules, [&](const Rule& rule) {
    return rule.word == Word::Net && rule.value.ends_with(":53") && !names.empty();
  });
  for (Rule& rule : rules) {
    const std::size_t colon = rule.value.rfind(':');
    if (const auto found = names.find(rule.value.substr(0, colon));
        rule.word == Word::Net && found != names.end()) {
      rule.value.replace(0, colon, found->second);
    }
  }
  return rules;
}

class Learn final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"profile", "", "the file to write, or to add to (required)"},
      Parameter{"rules", "", "rules to start from, as the lines of a profile"},
  };

  void configure(Setup& setup) override {
    if (setup.text("profile").empty()) {
      throw Error("parameter 'profile' is required; name the file to write");
    }
    setup.setRole(Role::Observe);
    run_ = std::make_shared<Run>(setup);
    // With a private home, the sample would not show which of the user's settings it wants.
    std::vector<std::string>& environment = setup.launch().environment;
    const bool isPrivate = std::erase(environment, "HOME=" + run_->sandbox.directory.path()) > 0;
    if (isPrivate && !homeDirectory().empty()) {
      run_->home = homeDirectory();
      setVariable(environment, "HOME=" + run_->home);
    }
    addCalls(setup, {});
    setup.exits().add(setup.entries());
    setup.exits().add(Sys::recvfrom, {{4, Compare::NotEqual, 0}});
  }

  void any_entry(Call& call) override {
    CallContext context{*this, call, run_->sandbox, false};
    judge(context);
    std::vector<Denial>& denials = context.verdict.denials;
    std::erase_if(denials, [&](const Denial& denial) {
      return denial.remedy && isOwnTerminal(*this, denial.remedy->value);
    });
    if (call.id() == Sys::chdir && call.arg<Path>(0).get().starts_with('/')) {
      run_->hasJumpedDirectory = true;
    }
    // A connection counts even if it is refused today, and an exec may end under another id.
    if (call.info().has(Effect::NamesRun) ||
        (!denials.empty() && denials[0].remedy && denials[0].remedy->word == Word::Net)) {
      note(std::exchange(denials, {}));
    }
    if (denials.empty() && call.id() != Sys::bind && call.id() != Sys::listen) {
      call.skipExit();
    }
    pending_[tid()] = std::move(denials);
  }

  void any_exit(Call& call, Integer& /*result*/) override {
    const auto pending = pending_.extract(tid());
    if (call.error() != 0) {
      return;
    }
    if (call.id() == Sys::recvfrom) {
      if (call.arg<SockAddr>(4).get().port() == kDnsPort) {
        readDnsAnswers(call.arg<Buffer>(1).get(), run_->names);
      }
    } else if (pending) {
      CallContext context{*this, call, run_->sandbox, false};
      judgeNetResult(context);
      note(pending.mapped());
    }
  }

  void onFork(int /*parentPid*/) override {
    isCommand_ = false;
    pending_.clear();
  }

  void onExec() override { note(judgeMappedFiles(run_->sandbox, pid())); }

  // The profile must be there when the command returns, even if daemons go on.
  void onProcessEnd(const ProcessEnd& end) override {
    if (!isCommand_) {
      return;
    }
    write();
    if (end.exitCode != 0 || end.signal != 0) {
      log("the sample failed, so the profile may fall short; it ran with confine's short "
          "environment, to which --env NAME adds, as --profile x11 or wayland adds a display");
    }
  }

  void onTreeEnd() override {
    write();
    if (const std::string news = run_->sandbox.directory.close(); !news.empty()) {
      log("{}", news);
    }
  }

 private:
  void note(const std::vector<Denial>& denials) {
    Run& run = *run_;
    for (const Denial& denial : denials) {
      const std::string path = denial.remedy ? denial.remedy->value : "";
      if (denial.isNew) {
        run.sandbox.files.grantName(path);  // as its rule will
      }
      const std::string& start = run.sandbox.words.startDirectory();
      const bool isOfProject = isWithin(path, start) && !isWithin(run.home, start);
      const bool isByHome = denial.spelling.starts_with('/') && !denial.isHarmless &&
                            run.home != "/" && isWithin(path, run.home) && !isOfProject &&
                            !asksTooMuch(denial);
      if (isByHome && isWithin(path, joinPath(run.home, ".cache"))) {
        run.caches.add(denial);
      } else {
        run.needsHome = run.needsHome || isByHome;
        run.advice.add(denial, executable());
      }
    }
  }

  void write() {
    Run& run = *run_;
    const Occasion occasion{.isLearning = true, .hasJumpedDirectory = run.hasJumpedDirectory};
    const Advice::Result result = run.advice.conclude(run.sandbox, occasion);
    std::vector<Rule> rules = joined(withNames(result.rules, run.names), run.given);
    for (Rule& rule : rules) {
      // In the profile, it would start at the profile's directory.
      if (rule.word == Word::Include && !namesBundledProfile(rule.value)) {
        rule.value = tracePath(joinPath(run.sandbox.words.startDirectory(), rule.value));
      }
    }
    if (run.needsHome) {
      rules = joined(rules, run.caches.conclude(run.sandbox, occasion).rules);
      rules.push_back({Word::Env, "HOME"});
    }
    std::ranges::sort(rules, {}, [](const Rule& rule) { return std::tie(rule.word, rule.value); });
    try {
      run.writer.add(rules, result.unanswered);
    } catch (const Error& error) {
      if (!std::exchange(run.failedToWrite, true)) {
        log("{}", error.what());
      }
    }
  }

  std::shared_ptr<Run> run_;
  std::map<int, std::vector<Denial>> pending_;  // by thread
  bool isCommand_ = true;
};

}  // namespace
}  // namespace confine

CHAPERONE_SUPERVISOR(confine::Learn, "learn", "writes the profile that a trusted sample needs")
