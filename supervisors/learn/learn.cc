// Runs a trusted sample past confine's judge, lets everything through, and writes down the rules
// that would have allowed what succeeded.

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <tuple>

#include "../confine/advice.h"
#include "../confine/judge.h"
#include "../confine/paths.h"
#include "chaperone/plugin.h"
#include "dns_answers.h"
#include "profile_writer.h"

namespace confine {
namespace {

using namespace chaperone;

std::vector<Rule> joined(std::vector<Rule> first, const std::vector<Rule>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// What the whole tree shares.
struct Lesson {
  explicit Lesson(Setup& setup)
      : writer(joinPath(setup.startDirectory(), setup.text("profile")), setup.launch().command),
        given(readOptions(setup.text("rules"))),
        sandbox(setup, joined(writer.earlierRules(), given)) {}

  ProfileWriter writer;
  std::vector<Rule> given;
  Sandbox sandbox;
  std::string home;  // the user's, if the sample gets it
  bool needsHome = false;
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
    lesson_ = std::make_shared<Lesson>(setup);
    // With a private home, the sample would not show which of the user's settings it wants.
    std::vector<std::string>& environment = setup.launch().environment;
    const bool isPrivate = std::erase(environment, "HOME=" + lesson_->sandbox.directory.path()) > 0;
    if (isPrivate && !homeDirectory().empty()) {
      lesson_->home = homeDirectory();
      setVariable(environment, "HOME=" + lesson_->home);
    }
    addCalls(setup, {});
    setup.exits().add(setup.entries());
    setup.exits().add(Sys::recvfrom, {{4, Compare::NotEqual, 0}});
  }

  void any_entry(Call& call) override {
    Hearing hearing{*this, call, lesson_->sandbox, false};
    judge(hearing);
    std::vector<Denial>& denials = hearing.verdict.denials;
    // A connection counts even if it is refused today, and an exec may end under another id.
    if (call.info().has(Effect::NamesRun) ||
        (!denials.empty() && denials[0].remedy && denials[0].remedy->word == Word::Net)) {
      note(std::exchange(denials, {}));
    }
    if (denials.empty() && call.id() != Sys::bind) {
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
        readDnsAnswers(call.arg<Buffer>(1).get(), lesson_->names);
      }
    } else if (pending) {
      Hearing hearing{*this, call, lesson_->sandbox, false};
      concludeNetCall(hearing);
      note(pending.mapped());
    }
  }

  void onFork(int /*parentPid*/) override {
    isCommand_ = false;
    pending_.clear();
  }

  void onExec() override { note(judgeMappedFiles(lesson_->sandbox, pid())); }

  // The profile must be there when the command returns, even if daemons go on.
  void onProcessEnd(const ProcessEnd& end) override {
    if (!isCommand_) {
      return;
    }
    write();
    if (end.exitCode != 0 || end.signal != 0) {
      log("the sample failed, so the profile may fall short; it ran with confine's short "
          "environment, to which --env NAME adds");
    }
  }

  void onTreeEnd() override {
    write();
    if (const std::string news = lesson_->sandbox.directory.close(); !news.empty()) {
      log("{}", news);
    }
  }

 private:
  void note(const std::vector<Denial>& denials) {
    Lesson& lesson = *lesson_;
    for (const Denial& denial : denials) {
      const std::string path = denial.remedy ? denial.remedy->value : "";
      if (denial.isNew) {
        lesson.sandbox.files.grantName(path);  // as its rule will
      }
      const bool isByHome = denial.isSpelledInFull && !denial.isHarmless && lesson.home != "/" &&
                            isWithin(path, lesson.home) && !asksTooMuch(denial);
      if (isByHome && isWithin(path, joinPath(lesson.home, ".cache"))) {
        lesson.caches.add(denial);
      } else {
        lesson.needsHome = lesson.needsHome || isByHome;
        lesson.advice.add(denial);
      }
    }
  }

  void write() {
    Lesson& lesson = *lesson_;
    std::vector<Rule> rules =
        joined(withNames(lesson.advice.rules(true), lesson.names), lesson.given);
    if (lesson.needsHome) {
      rules = joined(rules, lesson.caches.rules(true));
      rules.push_back({Word::Env, "HOME"});
    }
    std::ranges::sort(rules, {}, [](const Rule& rule) { return std::tie(rule.word, rule.value); });
    try {
      lesson.writer.add(rules, lesson.advice.unanswered(true));
    } catch (const Error& error) {
      if (!std::exchange(lesson.failedToWrite, true)) {
        log("{}", error.what());
      }
    }
  }

  std::shared_ptr<Lesson> lesson_;
  std::map<int, std::vector<Denial>> pending_;  // by thread
  bool isCommand_ = true;
};

}  // namespace
}  // namespace confine

CHAPERONE_SUPERVISOR(confine::Learn, "learn", "writes the profile that a trusted sample needs")
