#include "specc/tree_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "specc/bounds.h"

namespace chaperone::specc {
namespace {

template <class Node>
int deepest(const std::vector<Node*>& nodes) {
  int depth = 0;
  for (const Node* node : nodes) {
    depth = std::max(depth, node->depth);
  }
  return depth;
}

template <class Number>
bool parseAll(std::string_view digits, Number& value, int base) {
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  return error == std::errc{} && end == digits.end();
}

}  // namespace

Location TreeBuilder::endOfFile() const {
  const std::size_t end = token_.file->text().find_last_not_of(" \t\r\n") + 1;
  return {token_.file, end, end};
}

void TreeBuilder::nest(int change) {
  nesting_ = deeper(token_, std::max(nesting_ + change, 0) - 1);
}

int TreeBuilder::deeper(const Location& where, int depth) {
  if (depth >= kMaxNesting) {
    diagnostics_->fatal(where,
                        fmt::format("nested too deeply; the limit is {} levels", kMaxNesting));
  }
  return depth + 1;
}

Name TreeBuilder::name(std::string_view text) {
  if (text == "while") {
    lastWhile_ = token_;
  }
  if (text.size() > kMaxNameLength) {
    diagnostics_->fatal(token_, fmt::format("a name has at most {} characters", kMaxNameLength));
  }
  return {std::string(text), token_};
}

std::int64_t TreeBuilder::number(std::string_view text) {
  int base = text.starts_with('0') ? 8 : 10;
  std::string_view digits = text;
  if (const std::size_t prefix = std::string_view("xXbB").find(text.size() > 2 ? text[1] : ' ');
      base == 8 && prefix != std::string_view::npos) {
    base = prefix < 2 ? 16 : 2;
    digits.remove_prefix(2);
  }
  std::uint64_t value = 0;
  if (!parseAll(digits, value, base) || (base == 10 && value > INT64_MAX)) {
    error(token_, fmt::format("'{}' is not a 64-bit integer", text.substr(0, kMaxNameLength)));
  }
  return static_cast<std::int64_t>(value);
}

std::string TreeBuilder::unquote(std::string_view literal) {
  constexpr std::string_view kEscapes = "\\\"'nrt0";
  constexpr std::string_view kMeanings{"\\\"'\n\r\t\0", kEscapes.size()};
  std::string text;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
    unsigned char byte = 0;
    if (literal[i] != '\\') {
      text += literal[i];
    } else if (const std::size_t known = kEscapes.find(literal[++i]);
               known != std::string_view::npos) {
      text += kMeanings[known];
    } else if (literal[i] == 'x' && parseAll(literal.substr(i + 1, 2), byte, 16)) {
      text += static_cast<char>(byte);
      i += 2;
    } else {
      error({token_.file, token_.begin + i - 1, token_.begin + i + 1},
            R"(unknown escape; use \\, \", \n, \r, \t, \0 or \xHH)");
    }
  }
  return text;
}

void TreeBuilder::strayCharacter(std::string_view text) {
  std::string_view advice;
  if (text == "#") {
    advice = "; a comment starts with //";
  } else if (text == "'" || text == "\u201c" || text == "\u201d") {
    advice = "; a string stands in plain double quotes";
  }
  error(token_, fmt::format("stray '{}'{}", text, advice));
}

void TreeBuilder::error(const Location& where, std::string message) {
  diagnostics_->error(where, std::move(message));
}

void TreeBuilder::syntaxError(const Location& where, std::string_view found,
                              const std::vector<std::string>& expected) {
  if (lastWhile_ && where.file->text().find_first_of(";{", lastWhile_->end) >= where.begin) {
    error(*lastWhile_, "there is no 'while', so that every rule ends; use 'for (x in s)'");
    throw Abandoned();
  }
  constexpr std::size_t kMostListed = 6;
  const auto wants = [&](std::string_view token) {
    return std::ranges::find(expected, token) != expected.end();
  };
  const std::string_view text =
      std::string_view(where.file->text()).substr(where.begin, where.end - where.begin);
  std::string message = fmt::format(
      "unexpected {}", found == "a name" ? fmt::format("'{}'", text) : std::string(found));

  std::vector<std::string_view> keywords;
  for (const std::string_view token : expected) {
    if (token.starts_with('\'')) {
      keywords.push_back(token.substr(1, token.size() - 2));
    }
  }
  if (const std::string advice =
          found == "a name" && text.size() > 1 ? suggest(text, keywords) : "";
      !advice.empty()) {
    message += advice;
  } else if (expected.size() <= kMostListed) {
    for (std::size_t i = 0; i < expected.size(); ++i) {
      message += (i == 0 ? "; expected " : " or ") + expected[i];
    }
  } else if (wants("a number")) {
    message += "; expected an expression";
  } else if (wants("';'") || wants("')'")) {
    message += wants("')'") ? "; is a ')' missing before it?" : "; is a ';' missing before it?";
  }
  error(where, std::move(message));
}

Type TreeBuilder::namedType(const Name& name) {
  if (const std::optional<Kind> kind = findArgumentType(name.text)) {
    return {*kind};
  }
  std::vector<std::string_view> names{"int", "bool", "string"};
  std::ranges::copy(argumentTypeNames(), std::back_inserter(names));
  error(name.where, fmt::format("unknown type '{}'{}", name.text, suggest(name.text, names)));
  return {};
}

Type TreeBuilder::containerType(const Location& where, Kind kind, Type key, Type mapped) {
  // A path is kept as its resolved name.
  key = key.is(Kind::Path) ? key.value() : key;
  mapped = mapped.is(Kind::Path) ? mapped.value() : mapped;
  if (!key.isScalar() || (kind == Kind::Map && !mapped.isScalar())) {
    error(where, "a set or map holds only int, bool and string");
    return {};
  }
  return {kind, key.kind, mapped.kind};
}

Expr* TreeBuilder::add(Expr expression) {
  expression.depth = deeper(expression.where, deepest(expression.operands));
  return &program_->expressions.emplace_back(std::move(expression));
}

Expr* TreeBuilder::call(const Location& where, std::string name, std::vector<Expr*> operands) {
  return add(Expr{Expr::Form::Call, where, std::move(name), 0, std::move(operands)});
}

Statement* TreeBuilder::add(Statement statement) {
  statement.depth = deeper(statement.where, deepest(statement.body));
  return &program_->statements.emplace_back(std::move(statement));
}

Pattern* TreeBuilder::add(Pattern pattern) {
  pattern.depth = deeper(pattern.where, deepest(pattern.parts));
  return &program_->patterns.emplace_back(std::move(pattern));
}

Pattern* TreeBuilder::narrow(Pattern* inner, Pattern clause) {
  clause.parts = {inner};
  return add(std::move(clause));
}

Pattern* TreeBuilder::join(Pattern::Form form, Pattern* left, Pattern* right,
                           const Location& where) {
  const bool isOpenList = !left->isParenthesised && (left->form == Pattern::Form::Either ||
                                                     left->form == Pattern::Form::Then);
  if (isOpenList && left->form != form) {
    error(where, "';' and '||' need parentheses between them, to show which comes first");
  }
  if (!isOpenList) {
    return add(Pattern{.form = form, .where = left->where, .parts = {left, right}});
  }
  left->parts.push_back(right);
  left->depth = std::max(left->depth, deeper(where, right->depth));
  return left;
}

Variable* TreeBuilder::add(Variable variable) {
  return &program_->variables.emplace_back(std::move(variable));
}

Definitions& TreeBuilder::definitions() {
  return isInSupervisor_ ? module_->supervisors.back().members : module_->definitions;
}

void TreeBuilder::define(Event event) {
  definitions().events.push_back(&program_->events.emplace_back(std::move(event)));
}

void TreeBuilder::define(Function function) {
  definitions().functions.push_back(&program_->functions.emplace_back(std::move(function)));
}

void TreeBuilder::define(Variable* variable) {
  if (!isInSupervisor_ && variable->storage != Variable::Storage::Const) {
    error(variable->name.where, "parameters and state belong inside 'supervisor NAME { ... }'");
  }
  definitions().variables.push_back(variable);
}

void TreeBuilder::define(Rule rule) {
  if (!isInSupervisor_) {
    error(rule.where, "a rule belongs inside 'supervisor NAME { ... }'");
    return;
  }
  if (program_->rules.size() == kMaxRules) {
    diagnostics_->fatal(rule.where,
                        fmt::format("too many rules; the limit is {}, so put the names in a set "
                                    "and test that in one rule",
                                    kMaxRules));
  }
  module_->supervisors.back().rules.push_back(&program_->rules.emplace_back(std::move(rule)));
}

void TreeBuilder::declare(const Name& keyword, const Name& choice) {
  SupervisorDefinition outside;
  SupervisorDefinition& supervisor = isInSupervisor_ ? module_->supervisors.back() : outside;
  if (keyword.text == "role") {
    supervisor.onlyIntervenes = choice.text == "intervene";
    if (choice.text != "intervene" && choice.text != "confine") {
      error(choice.where, "the role is 'confine' or 'intervene'");
    }
  } else if (keyword.text == "names") {
    supervisor.guardsNames = choice.text == "guarded";
    if (choice.text != "guarded" && choice.text != "unguarded") {
      error(choice.where, "names are 'guarded' or 'unguarded'");
    }
  } else {
    constexpr std::array<std::string_view, 6> kKeywords{"on",    "after", "role",
                                                        "names", "state", "event"};
    error(keyword.where,
          fmt::format("unexpected '{}'{}", keyword.text, suggest(keyword.text, kKeywords)));
  }
}

void TreeBuilder::beginSupervisor(Name name, std::string summary) {
  module_->supervisors.push_back({std::move(name), std::move(summary)});
  isInSupervisor_ = true;
}

}  // namespace chaperone::specc
