#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "specc/source_file.h"
#include "specc/type.h"

// The parser makes these, and the checker fills in the members that stand after a blank line.

namespace chaperone::specc {

struct Builtin;
struct Event;
struct Expr;
struct Function;
struct Moment;
struct WindowEvent;

// What running some code may do, as bits.
enum Effect : std::uint8_t {
  Pure = 0,
  Logs = 1,
  WritesState = 2,
  Acts = 4,        // on the call or the process
  NeedsEntry = 8,  // abort and fake
  CallsHelper = 16,
};
using Effects = unsigned;

enum class Progress : std::uint8_t { Unchecked, Checking, Checked };

struct Name {
  std::string text;
  Location where;
};

struct Variable {
  enum class Storage : std::uint8_t { Local, Fixed, Bound, Result, Const, Param, State, Shared };

  Name name;
  Storage storage = Storage::Local;  // Fixed: a function's parameter, or a loop's variable
  std::optional<Type> declaredType;
  Expr* initial = nullptr;
  std::string help;

  Type type;
  Expr* choices = nullptr;  // the set of values that a parameter may have
  int slot = -1;            // of a Bound one, in its pattern's row
  bool isUsed = false;
  Progress progress = Progress::Unchecked;
};

// The `state` and `shared` variables that some code uses, itself or through what it calls.
struct StateUse {
  std::set<const Variable*> read;  // or changed
  std::set<const Variable*> changed;

  void add(const StateUse& more) {
    read.insert(more.read.begin(), more.read.end());
    changed.insert(more.changed.begin(), more.changed.end());
  }
};

struct Expr {
  // Operators, members and methods are all calls: `a + b`, `f.entry`, `s.add(x)`.
  enum class Form : std::uint8_t { Int, Bool, String, Name, Call, Choice, SetOf, MapOf };

  Form form = Form::Int;
  Location where;
  std::string text;  // a string's bytes; the name of a variable, function or constant
  std::int64_t number = 0;
  std::vector<Expr*> operands;
  int depth = 1;

  Type type;
  bool isChecked = false;
  Variable* variable = nullptr;
  const Builtin* builtin = nullptr;
  Function* function = nullptr;
};

struct Statement {
  enum class Form : std::uint8_t { Block, Let, Assign, If, For, Return, Break, Continue, Do };

  Form form = Form::Block;
  Location where;
  Variable* variable = nullptr;  // Let, For
  Expr* target = nullptr;        // Assign
  std::string op;                // Assign: "+" for `+=`, and "" for `=`
  Expr* value = nullptr;
  std::vector<Statement*> body;  // If: then, and else
  int depth = 1;
};

struct Pattern {
  enum class Form : std::uint8_t { Call, Any, Where, Let, For, Either, Then, Repeat, Not };

  Form form = Form::Call;
  Location where;
  Name name;
  std::vector<Expr*> arguments;
  Expr* condition = nullptr;  // Let and For: the value for `name`
  std::vector<Pattern*> parts;
  bool isParenthesised = false;
  int depth = 1;

  int step = -1;  // in a sequence: the index of the step that this node is
};

// How a variable sees an argument of another type than its own.
enum class View : std::uint8_t { Same, Peer, DescriptorPath, LocalAddress, SocketPath, LinkTarget };

struct Binding {
  Variable* variable;
  std::size_t from;  // the call's argument, or the event's parameter
  View view = View::Same;
};

// A variable that `let` or `for` binds in a pattern.
struct Computed {
  Variable* variable;
  Expr* value;
  bool isLoop;
  std::size_t position;  // how many of the conditions come first
};

// One way in which a pattern can match a call. With no `call`, `event` or `moment`, any call.
struct Alternative {
  Location where;
  std::optional<Sys> call;
  Event* event = nullptr;
  std::vector<Binding> bindings;
  std::vector<Expr*> conditions;
  std::vector<Computed> computed;
  const Moment* moment = nullptr;
};

// A pattern for one call, flattened.
struct Step {
  std::vector<Alternative> alternatives;
  std::vector<Variable*> inputs;   // from earlier steps of a sequence
  std::vector<Variable*> outputs;  // bound by every alternative
  bool isNegated = false;
};

struct Event {
  Name name;
  std::vector<Variable*> parameters;
  Pattern* pattern = nullptr;

  Step step;
  StateUse state;
  Progress progress = Progress::Unchecked;
  int height = 1;  // of the events and functions beneath it
};

struct Function {
  Name name;
  std::vector<Variable*> parameters;
  Type result{Kind::Void};
  Statement* body = nullptr;  // none for `extern fn`

  Effects effects = Pure;
  StateUse state;
  int nesting = 0;         // of its deepest statement and its deepest expression
  bool usesPaths = false;  // itself, or in a function that it calls
  Progress progress = Progress::Unchecked;
  int height = 1;
};

struct Rule {
  enum class Form : std::uint8_t { On, After, Instead, Default, Sequence, SharedSequence };

  Form form = Form::On;
  Location where;
  Pattern* pattern = nullptr;
  Variable* result = nullptr;
  Expr* when = nullptr;
  Statement* body = nullptr;

  std::vector<Step> steps;  // one, unless it is a sequence
  std::vector<Variable*> usedByBody;
  const WindowEvent* window = nullptr;     // instead of steps
  std::vector<Variable*> windowVariables;  // null for `_`
  Effects effects = Pure;
  StateUse state;

  [[nodiscard]] bool isSequence() const { return form >= Form::Sequence; }
};

struct Definitions {
  std::vector<Event*> events;
  std::vector<Function*> functions;
  std::vector<Variable*> variables;
};

struct SupervisorDefinition {
  Name name;
  std::string summary;
  Definitions members;
  std::vector<Rule*> rules;
  bool onlyIntervenes = false;
  bool guardsNames = true;
};

struct Module {
  SourceFile source;
  std::vector<Name> importNames;  // file names
  Definitions definitions;
  std::vector<SupervisorDefinition> supervisors;

  std::vector<const Module*> imports;
};

// Owns every node, so that pointers stay good and no destructor recurses.
struct Program {
  std::deque<Module> modules;  // the spec itself first
  std::deque<Variable> variables;
  std::deque<Expr> expressions;
  std::deque<Statement> statements;
  std::deque<Pattern> patterns;
  std::deque<Event> events;
  std::deque<Function> functions;
  std::deque<Rule> rules;

  // Every file that was read, or looked for in vain.
  std::vector<std::string> dependencies;
};

}  // namespace chaperone::specc
