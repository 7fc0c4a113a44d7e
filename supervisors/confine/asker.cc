#include "asker.h"

#include <sys/timerfd.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "advice.h"
#include "optional_grants.h"
#include "paths.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr timespec kTick{0, 100'000'000};

// One of the user's own terminals is no step of a job, and would let the command read the keys.
bool isWorthAsking(const Denial& denial) {
  return denial.remedy && !denial.isHarmless && !isWithin(denial.remedy->value, "/dev/pts");
}

}  // namespace

Asker::Asker(const Setup& setup, std::unique_ptr<Respondent> respondent, std::string profile)
    : respondent_(std::move(respondent)),
      start_(setup.startDirectory()),
      profile_(std::move(profile)),
      ticks_(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  const itimerspec period{kTick, kTick};
  if (::timerfd_settime(ticks_.get(), 0, &period, nullptr) != 0) {
    throw Error(std::string("cannot make a timer for --ask: ") + std::strerror(errno));
  }
  if (!profile_.empty()) {
    writer_.emplace(joinPath(start_, profile_), "Approved for", setup.launch().command);
  }
}

bool Asker::shieldsQuestion(CallContext& context) {
  if (!open_ || !respondent_->isDisturbedBy(context.runtime, context.call)) {
    return false;
  }
  waiting_.insert(context.runtime.tid());
  context.runtime.defer();
  return true;
}

bool Asker::asksAbout(CallContext& context) {
  const std::vector<Denial>& denials = context.verdict.denials;
  if (!respondent_ || denials.empty() || !std::ranges::all_of(denials, isWorthAsking) ||
      std::ranges::any_of(
          denials, [&](const Denial& denial) { return refused_.contains(denial.message); })) {
    return false;
  }
  try {
    if (!open_) {
      begin(context);
    }
  } catch (const Error& error) {
    context.runtime.log("cannot ask, so the answer is no: {}", error.what());
    return false;
  }
  waiting_.insert(context.runtime.tid());
  context.runtime.defer();
  return true;
}

void Asker::begin(const CallContext& context) {
  RtIfc& runtime = context.runtime;
  Advice advice;
  for (const Denial& denial : context.verdict.denials) {
    advice.add(denial, runtime.executable());
  }
  Question question{.pid = runtime.pid(),
                    .tid = runtime.tid(),
                    .program = runtime.executable(),
                    .call = context.call.id(),
                    .denials = context.verdict.denials,
                    .rules = advice.conclude(context.sandbox, {}).rules};
  question.profile = question.rules.empty() ? "" : profile_;
  places_ = placesOf(question.rules);
  respondent_->begin(runtime, question);
  open_ = std::move(question);
  runtime.watchDescriptor(ticks_.get());
}

std::vector<std::string> Asker::placesOf(const std::vector<Rule>& rules) const {
  std::vector<std::string> places;
  for (const Rule& rule : rules) {
    if (rule.word <= Word::Create) {
      places.push_back(tracePath(joinPath(start_, rule.value)));
    }
  }
  return places;
}

void Asker::onReadable(RtIfc& runtime, Sandbox& sandbox, int fd) {
  if (std::uint64_t count = 0; fd == ticks_.get()) {
    std::ignore = ::read(fd, &count, sizeof count);
  }
  if (!open_) {
    return;
  }
  const Question question = *open_;
  if (!runtime.isDeferred(question.tid)) {
    finish(runtime);  // it has been interrupted or killed
  } else if (const std::optional<Answer> answer =
                 respondent_->advance(runtime, fd != ticks_.get())) {
    finish(runtime);
    obey(runtime, sandbox, question, *answer);
  }
}

// Each call that waits is judged again, and the first that is still denied makes the next question.
void Asker::finish(RtIfc& runtime) {
  open_.reset();
  respondent_->end(runtime);
  runtime.unwatchDescriptor(ticks_.get());
  for (const int tid : std::exchange(waiting_, {})) {
    runtime.wake(tid);
  }
}

void Asker::obey(RtIfc& runtime, Sandbox& sandbox, const Question& question, Answer answer) try {
  if (answer == Answer::No) {
    for (const Denial& denial : question.denials) {
      refused_.insert(denial.message);
    }
    return;
  }
  if (placesOf(question.rules) != places_) {
    return;  // a link on the way has changed, so the question must be put anew
  }
  sandbox.approvals.addOnce(question.tid, question.call, question.denials);
  for (const Denial& denial : question.denials) {
    // A port is of no use for bind(2) alone.
    if (denial.remedy && denial.remedy->word == Word::Listen) {
      sandbox.net.add(*denial.remedy);
    }
  }
  if (answer == Answer::Once) {
    return;
  }
  if (question.rules.empty()) {
    sandbox.approvals.addForRun(question.denials);
  }
  for (const Rule& rule : question.rules) {
    addRule(sandbox, rule);
  }
  if (answer == Answer::Always && writer_ && !question.rules.empty()) {
    writer_->add(question.rules, {});
  } else if (answer == Answer::Always) {
    runtime.log("'always' was not offered, so the answer lasts only for this run");
  }
} catch (const Error& error) {
  runtime.log("the answer does not last: {}", error.what());
}

void Asker::addRule(Sandbox& sandbox, const Rule& rule) const {
  if (rule.word == Word::Net || rule.word == Word::Listen) {
    sandbox.net.add(rule);
    sandbox.approvals.addPeer(rule.word == Word::Net ? rule.value : "");
  } else if (rule.word == Word::MayRead || rule.word == Word::MayList ||
             rule.word == Word::MayWrite) {
    grantOptional(sandbox.files, rule, sandbox.words);
  } else {
    sandbox.files.add(rule, start_);
  }
}

void Asker::noteProcess(int pid) {
  if (respondent_) {
    respondent_->noteProcess(pid);
  }
}

void Asker::close(RtIfc& runtime) {
  if (open_) {
    finish(runtime);
  }
  respondent_.reset();
}

}  // namespace confine
