// Learns how a program behaves, and tells when it does not. docs/anomaly.md is the guide.

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "alerts.h"
#include "chaperone/inspector.h"
#include "chaperone/plugin.h"
#include "model_file.h"
#include "places.h"
#include "trail.h"

namespace anomaly {
namespace {

using namespace chaperone;
namespace fs = std::filesystem;

enum class Mode : std::uint8_t { Learn, Log, Deny, Kill };

// What the whole tree shares.
struct Run {
  Mode mode = Mode::Log;
  bool tracesCalls = false;
  std::string file;
  Model model;
  Names names;
  Places places;
  Alerts alerts;
  std::set<std::string> changedFiles;  // that have been told of
  Growth growth;
  std::uint64_t calls = 0;
  std::uint64_t newCalls = 0;
  std::uint64_t lastNewCall = 0;

  [[nodiscard]] bool confines() const { return mode >= Mode::Deny; }
};

bool hasHandler(int pid, int signal) {
  constexpr int kHex = 16;
  std::ifstream status("/proc/" + toText(pid) + "/status");
  for (std::string word; status >> word;) {
    if (word == "SigCgt:" && status >> word) {
      return (std::strtoull(word.c_str(), nullptr, kHex) >> (signal - 1) & 1U) != 0;
    }
  }
  return false;
}

std::string staleness(const std::string& module) {
  return module + " has changed since the model learned it; run with -p action=learn again";
}

class Anomaly final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"model", "", "the file that holds what has been learned (required)"},
      Parameter{"action", "log", "learn; or for what is new: log, deny or kill"},
      Parameter{"trace", "false", "also record each judged call, with its state"},
  };

  void configure(Setup& setup) override {
    const std::string& action = setup.choice("action", {"learn", "log", "deny", "kill"});
    run_->mode = action == "learn" ? Mode::Learn : Mode::Log;
    if (action == "deny" || action == "kill") {
      run_->mode = action == "deny" ? Mode::Deny : Mode::Kill;
    }
    run_->tracesCalls = setup.flag("trace");
    load(setup);
    setup.setRole(run_->confines() ? Role::Confine : Role::Observe);
    setup.entries() = judgedCalls();
    for (const Sys call : {Sys::rt_sigreturn, Sys::sigreturn, Sys::exit}) {
      setup.entries().add(call);
    }
  }

  void any_entry(Call& call) override {
    if (program_.empty()) {
      return;
    }
    if (call.isLastWord()) {
      fake(-EPERM, {});  // a repeat, which is to leave no event
    } else if (call.id() == Sys::exit) {
      trails_.erase(tid());
    } else if (call.id() == Sys::rt_sigreturn || call.id() == Sys::sigreturn) {
      trail().leaveHandler();
    } else if (auto arguments = argumentsOf(*this, call, run_->confines())) {
      take(call, std::move(*arguments));
    }
  }

  void onSignal(Signal& signal) override {
    if (hasHandler(pid(), signal.number)) {
      trail().enterHandler();
    }
  }

  void onFork(int /*parentPid*/) override {
    trails_.clear();
    isMidway_ = false;
  }

  void onExec() override {
    program_ = moduleName(executable(), run_->names);
    trails_.clear();
    staleFiles_.clear();
    try {
      isMidway_ = !inspect()->programStart();
    } catch (const ArgumentError&) {
      isMidway_ = false;
    }
  }

  void onSwitch() override { onExec(); }

  void onTreeEnd() override {
    run_->alerts.reportRepeats(*this);
    if (run_->mode == Mode::Learn) {
      save();
    }
  }

 private:
  void load(Setup& setup) {
    if (setup.text("model").empty()) {
      throw Error("parameter 'model' is required, as in -p model=web.model -p action=learn");
    }
    std::error_code error;
    const std::string& file = run_->file = fs::weakly_canonical(fs::absolute(setup.text("model")));
    const bool learns = run_->mode == Mode::Learn;
    if (!learns && !fs::exists(file, error)) {
      throw Error("there is no model " + setup.text("model") + "; make it with -p action=learn");
    }
    if (fs::exists(file, error) && !fs::is_regular_file(file, error)) {
      throw Error("the model " + setup.text("model") + " is no regular file");
    }
    if (!learns || (fs::exists(file, error) && !fs::is_empty(file, error))) {
      run_->model = readModel(file);
    }
    if (learns && ::access(fs::path(file).parent_path().c_str(), W_OK) != 0) {
      throw Error("cannot write the model " + file + ": " + std::strerror(errno));
    }
    if (Names::mayBeTop(setup.startDirectory())) {
      run_->model.directories.insert(setup.startDirectory());
    }
    run_->names = Names(run_->model.directories);
  }

  Trail& trail() {
    const auto [found, isNew] = trails_.try_emplace(tid());
    if (isNew && isMidway_) {
      found->second.moveTo({std::nullopt, "the attach"});
    }
    return found->second;
  }

  // True if the model's places in the file mean nothing any more.
  bool isStale(const std::string& file, bool hasPlaces) {
    const auto [known, isNew] = staleFiles_.try_emplace(file, false);
    if (!isNew || !file.starts_with('/')) {
      return known->second;
    }
    const std::string module = moduleName(file, run_->names);
    const std::string& build = run_->places.buildOf(file);
    const auto learned = run_->model.builds.find(module);
    const bool hasChanged =
        !build.empty() && learned != run_->model.builds.end() && learned->second != build;
    if (run_->mode == Mode::Learn && !build.empty()) {
      if (hasChanged) {
        log("{} has changed, so its {} states are learned anew", module,
            run_->model.forget(module));
      }
      run_->model.builds[module] = build;
      return false;
    }
    if (hasChanged && !(hasPlaces && run_->confines()) &&
        run_->changedFiles.insert(module).second) {
      report({.message = staleness(module) +
                         (hasPlaces ? ". Until then, its calls are judged only by their arguments"
                                    : ", if it makes other calls now"),
              .details = {{"changed", textValue(module)}}});
    }
    return known->second = hasChanged;
  }

  void take(Call& call, std::vector<Argument> arguments) {
    const Place place = run_->places.find(*this, run_->names);
    Step step{program_,
              {nameOf(call.info()), place.text},
              trail().last().state,
              std::move(arguments),
              trail().last().hasHadSignal};
    isStale(place.library, false);
    step.hasStalePlace = isStale(place.file, true);
    bool changesModel = false;
    for (Argument& argument : step.arguments) {
      changesModel |= argument.text == run_->file && argument.use != std::string_view("read");
      argument.text =
          argument.text.starts_with('/') ? run_->names.spell(argument.text) : argument.text;
      if (argument.isMadeUp) {
        run_->names.noteTemporary(argument.text);
      }
    }
    std::optional<Novelty> novelty = judge(run_->model, step);
    if (changesModel && !novelty && run_->mode != Mode::Learn) {
      novelty = {Novelty::Kind::Argument, &step.arguments.back()};
    }
    ++run_->calls;
    if (run_->tracesCalls) {
      report({.action = Action::Allow,
              .withCall = true,
              .details = {{"call", textValue(step.state.call)},
                          {"place", textValue(step.state.place)},
                          {"new", booleanValue(novelty.has_value())}}});
    }
    const bool isDenied = run_->confines() && (novelty || step.hasStalePlace);
    if (novelty && run_->mode == Mode::Learn) {
      remember(step, place);
    } else if (run_->mode == Mode::Learn && step.followsSignal) {
      learn(run_->model, step, run_->names, run_->growth);
    } else if (novelty || isDenied) {
      alert(call, step, novelty.value_or(Novelty{Novelty::Kind::Place}), place);
    }
    // A denied call has not run, and must not open the way for a second try. Otherwise one false
    // step is one alert, so anything may follow a place that the model lacks.
    if (isDenied && !isUsualStep(step)) {
      return;
    }
    const bool isAstray = step.hasStalePlace || (novelty && novelty->kind <= Novelty::Kind::Place &&
                                                 run_->mode != Mode::Learn);
    const std::string subject = step.arguments.empty() ? "" : " " + step.arguments.front().text;
    trail().moveTo(
        {isAstray ? std::nullopt : std::optional(step.state), step.state.call + subject});
  }

  // But for its arguments. The program goes on from there as after any failure of that call.
  [[nodiscard]] bool isUsualStep(Step step) const {
    step.arguments.clear();
    return !step.hasStalePlace && !judge(run_->model, step);
  }

  void remember(const Step& step, const Place& place) {
    ++run_->newCalls;
    run_->lastNewCall = run_->calls;
    const std::uint64_t states = run_->growth.states;
    State& state = learn(run_->model, step, run_->names, run_->growth);
    if (run_->growth.states > states) {
      state.function = run_->places.describe(*this, place, false);
    }
  }

  void alert(Call& call, const Step& step, const Novelty& novelty, const Place& place) {
    const bool isOfStaleFile = step.hasStalePlace && run_->confines();
    const std::string key =
        isOfStaleFile ? place.file : run_->alerts.keyOf(step, novelty, run_->names);
    if (run_->mode != Mode::Kill && run_->alerts.countRepeat(key)) {
      return run_->mode == Mode::Deny ? call.askLastWord() : void();
    }
    const std::string function = run_->places.describe(*this, place, true);
    const std::string where = function.empty() ? place.text : function + " (" + place.text + ")";
    const std::string message = isOfStaleFile
                                    ? staleness(step.state.module())
                                    : Alerts::explain(step, novelty, where, trail().last().words);
    if (run_->mode == Mode::Kill) {
      return kill(SIGKILL, message, {});
    }
    run_->alerts.add(key, message);
    if (run_->mode == Mode::Deny) {
      return abort(EPERM, message, {});
    }
    constexpr std::array kKinds{"program", "place", "order", "argument"};
    report({.message = message,
            .withCall = true,
            .details = {{"alert", textValue(kKinds.at(static_cast<std::size_t>(novelty.kind)))},
                        {"place", textValue(place.text)}}});
  }

  void save() {
    const Run& run = *run_;
    try {
      updateModel(run.file, [&](Model& model) {
        model.add(run.model);
        regroup(model, run.names);
      });
    } catch (const Error& error) {
      return log("nothing was learned: {}", error.what());
    }
    const std::string news =
        run.newCalls == 0
            ? "nothing was new"
            : fillIn(
                  "{} were new, the last of them call {}; the model gained {} states, {} "
                  "transitions and {} arguments",
                  {toText(run.newCalls), toText(run.lastNewCall), toText(run.growth.states),
                   toText(run.growth.transitions), toText(run.growth.arguments)});
    report({.message = "of " + toText(run.calls) + " judged calls, " + news,
            .details = {{"calls", unsignedValue(run.calls)},
                        {"new_calls", unsignedValue(run.newCalls)}}});
  }

  Shared<Run> run_;
  std::string program_;  // empty until the command has started
  bool isMidway_ = false;
  std::map<int, Trail> trails_;             // by thread
  std::map<std::string, bool> staleFiles_;  // of those that this process has made calls from
};

}  // namespace
}  // namespace anomaly

CHAPERONE_SUPERVISOR(anomaly::Anomaly, "anomaly",
                     "learns how a program behaves, and tells or stops what is new")
