#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "chaperone/plugin.h"
#include "chaperone/spec_argument.h"
#include "chaperone/spec_names.h"
#include "chaperone/spec_values.h"

// What the code that specc writes is built on: it supplies tables and small functions, and the
// runtime runs them.

namespace chaperone::spec {

class SpecSupervisor;
struct Histories;
struct Session;

using StepSet = std::uint64_t;  // bit N stands for a rule's step N
using SlotSet = std::uint32_t;  // bit N stands for the variable in slot N

// The events that are no calls.
enum class Moment : std::uint8_t {
  None,
  ProcessStart,
  ProgramStart,
  FileHeld,
  ProcessEnd,
  TreeEnd
};

// A call that can concern a rule, when all of the tests hold; or else a moment.
struct Trigger {
  static constexpr std::size_t kMaxTests = 4;
  static constexpr std::uint8_t kComputes =
      1U << kMaxArgs;  // in `reads`: `let` or `for` binds a variable
  enum class Fit : std::uint8_t { Maybe, Surely, EveryCall };

  Sys call;
  Fit fit;
  std::uint8_t reads = 0;  // bit N: the rule looks at argument N
  std::uint8_t testCount = 0;
  std::array<ArgTest, kMaxTests> tests{};
  Moment moment = Moment::None;
};

// A pattern for one call. In a sequence, it is also a state of the automaton.
struct Step {
  void (SpecSupervisor::*match)(const Row& known, Rows& found);
  bool isNegated = false;
  bool usesKnown = false;
  bool isLast = true;
  StepSet next = 0;
  SlotSet kept = 0;  // for the steps in `next`
};

struct Rule {
  enum class Form : std::uint8_t { On, After, Instead, Default, Sequence, SharedSequence };

  // What its action can do, each more than the one before.
  enum class Power : std::uint8_t { Nothing, Logs, Remembers, Acts };

  Form form;
  Where where;
  Power power;
  std::span<const Trigger> triggers;
  std::span<const Step> steps;
  StepSet first;
  SlotSet used;                                             // by `when` and the action
  bool (SpecSupervisor::*run)(const Row& variables);        // false if `when` does not hold
  void (SpecSupervisor::*judgeMove)(Move& move) = nullptr;  // if it tests a name
};

// `on` rules with one pattern and the same triggers, none of which can hold unless the path in
// `slot` is its name, lies in it, or matches it as a glob.
struct Family {
  struct Member {
    const Rule* rule;
    std::string_view name;
    bool coversContents;
  };

  decltype(Step::match) match;
  std::size_t slot;
  std::span<const Member> members;  // in source order
};

// An argument of a call that a spec makes.
struct Operand {
  Operand(Int value) : number(value) {}
  Operand(const std::string& value) : text(&value) {}
  Operand(Arg value) : path(value) {}

  Int number = 0;
  const std::string* text = nullptr;
  Arg path;
};

class CHAPERONE_API SpecSupervisor : public Supervisor {
 public:
  SpecSupervisor();
  SpecSupervisor(const SpecSupervisor& other);
  SpecSupervisor& operator=(const SpecSupervisor&) = delete;
  ~SpecSupervisor() override;

  void configure(Setup& setup) final;
  void any_entry(Call& call) final;
  void any_exit(Call& call, Integer& result) final;
  void onVerdict(Call& call, bool isDenied) final;
  void onFork(int parentPid) final;
  void onExec() final;
  void onSwitch() final;
  void onProcessEnd(const ProcessEnd& end) final;
  void onTreeEnd() final;

 protected:
  // Gives the variables their first values.
  virtual std::span<const Rule> start(Setup& setup) = 0;

  static std::string requiredParameter(const Setup& setup, std::string_view name);
  static Int intParameter(const Setup& setup, std::string_view name);
  static Set<Int> intsParameter(const Setup& setup, std::string_view name);
  static Set<std::string> stringsParameter(const Setup& setup, std::string_view name);

  // Checks a string that a rule will use, and fixes its meaning before the program can change that.
  enum class Use : std::uint8_t { Name, Glob, Network, Supervisor };
  void pin(Setup& setup, Use use, std::string_view text);
  void pin(Setup& setup, Use use, const Table& texts);

  // For a parameter that isInDir() takes.
  void expectDirectory(Setup& setup, std::string_view parameter, const std::string& name);
  void expectDirectory(Setup& setup, std::string_view parameter, const Table& names);

  // Once the names are pinned.
  void addFamily(const Family& family);

  // What the rules do that the runtime must prepare for.
  enum class Trait : std::uint8_t {
    FollowsCode,
    FollowsData,
    TestsAnyName,   // a test of a name does more than compare it with a pinned one
    TestsOwnState,  // one depends on a `state` variable
  };
  void declare(Trait trait);

  [[nodiscard]] bool is(Sys call) const { return call == call_ && moment_ == Moment::None; }
  [[nodiscard]] bool is(Moment moment) const { return moment == moment_; }
  [[nodiscard]] const RtIfc& caller() const;  // also while another process's copy judges a move
  Arg fixed(Int number);
  Arg fixed(const std::string& text);
  Arg argument(std::size_t index);
  Arg result();
  Arg namedPath(const std::string& name);
  Arg walkedPath(const std::string& name);
  Arg pathOfDescriptor(Int fd);
  Arg executablePath();
  bool isWritable(const Arg& fd);
  Int flagsOf(const Arg& fd);

  std::vector<Arg> programFiles(const Arg& program);
  std::vector<Arg> movedFiles(const Arg& from, const Arg& to);
  std::vector<Arg> mappedFiles(Int address, Int length, bool onlyShared);

  // Of the data that the current call reads or writes through a descriptor, or at an address.
  Arg transferOffset(const Arg& through, bool isWrite);
  Arg transferCount(const Arg& through);

  // The monitor's own access to files.
  std::string load(const std::string& name);
  void doSave(const std::string& name, const std::string& text);
  void doAppend(const std::string& name, const std::string& text);
  void doCopy(const Arg& from, const std::string& to, Int offset, Int count);

  bool isNamed(const Arg& path, const std::string& name);
  bool isInDir(const Arg& path, const std::string& directory);
  bool isInDir(const Arg& path, const Table& directories);
  bool matches(const Arg& path, const std::string& pattern);
  bool matches(const Arg& path, const Table& patterns);
  static bool isInNet(const Arg& address, const std::string& block);
  static bool isInNet(const Arg& address, const Table& blocks);

  // For a variable of the state that is about to change, so that a fault can take that back.
  Int& changing(Int& variable);
  bool& changing(bool& variable);
  std::string& changing(std::string& variable);
  template <class Container>
  Container& changing(Container& variable) {
    noteChangesOf(variable);
    return variable;
  }

  // Rules on window events are hooks of their own, which call this first.
  void beginWindowRule(Where where);

  void doAbort(Int error, const std::string& message);
  void doFake(Int value);
  void doKill(Int signal, const std::string& message);
  void doKillTree(const std::string& message);
  void doLog(const std::string& message);
  void doReport(const std::string& message);
  static void doSyslog(const std::string& message);
  Int doMakeCall(const std::string& name, std::initializer_list<Operand> operands);
  void doSwitch(const std::string& supervisor, const Map<std::string, std::string>& settings);

 private:
  friend class SpecNameRules;

  void noteChangesOf(Table& table);
  void startProcess();
  void pass(Moment moment, std::initializer_list<Int> numbers = {});
  void commitHistories();

  std::shared_ptr<Session> session_;
  std::shared_ptr<const Histories> histories_;
  std::shared_ptr<const std::string> program_;  // that this copy's process runs
  Sys call_{};
  Moment moment_ = Moment::None;
  bool hasStarted_ = false;
};

}  // namespace chaperone::spec
