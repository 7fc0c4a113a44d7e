#include "specc/body_emitter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "specc/cpp_names.h"
#include "specc/moments.h"
#include "specc/window_rules.h"

namespace chaperone::specc {
namespace {

using Form = Statement::Form;

constexpr std::size_t kMostQuoted = 80;

std::string_view cppView(View view) {
  switch (view) {
    case View::Same:
      return "";
    case View::Peer:
      return ".peer()";
    case View::DescriptorPath:
      return ".descriptorPath()";
    case View::LocalAddress:
      return ".localAddress()";
    case View::SocketPath:
      return ".socketPath()";
    case View::LinkTarget:
      break;
  }
  return ".linkTarget()";
}

}  // namespace

std::string cppSignature(const Function& function, const std::string& name) {
  std::vector<std::string> parameters;
  for (const Variable* parameter : function.parameters) {
    // A spec's own function gets copies, since it may change the state that was passed.
    const bool isCopy =
        function.body != nullptr || parameter->type.is(Kind::Int) || parameter->type.is(Kind::Bool);
    const std::string type = cppType(parameter->type);
    parameters.push_back(
        fmt::format("{} v_{}", isCopy ? type : "const " + type + '&', parameter->name.text));
  }
  return fmt::format("{} {}({})", cppType(function.result), name, fmt::join(parameters, ", "));
}

void BodyEmitter::quote(const Location& where) {
  std::string_view line = where.file->text();
  line = line.substr(where.file->startOfLine(where.line()));
  line = line.substr(0, line.find_first_of("\r\n"));
  line = line.substr(std::min(line.find_first_not_of(" \t"), line.size()), kMostQuoted);
  out_->line();
  out_->line("// " +
             commentText(fmt::format("{}:{}: {}", where.file->baseName(), where.line(), line)));
}

void BodyEmitter::emitFunction(const Function& function) {
  quote(function.name.where);
  out_->open(cppSignature(function, expressions_->nameOf(function)));
  emitStatements(*function.body);
  out_->close();
}

void BodyEmitter::emitEvent(const Event& event) {
  quote(event.name.where);
  out_->open(fmt::format("void {}(Rows& found)", expressions_->nameOf(event)));
  for (const Alternative& alternative : event.step.alternatives) {
    emitAlternative(alternative, event.step);
  }
  out_->close();
}

void BodyEmitter::emitStep(const std::string& name, const Step& step) {
  out_->open(fmt::format("void {}(const Row& row, Rows& found)", name));
  declareFromRow(step.inputs);
  for (const Alternative& alternative : step.alternatives) {
    emitAlternative(alternative, step);
  }
  out_->close();
}

void BodyEmitter::emitAction(const std::string& name, const Rule& rule) {
  out_->open(fmt::format("bool {}(const Row& row)", name));
  declareFromRow(rule.usedByBody);
  if (rule.result != nullptr) {
    out_->line(fmt::format("const Arg {} = result();", expressions_->nameOf(*rule.result)));
  }
  if (rule.when != nullptr) {
    out_->line(fmt::format("if (!({})) return false;", expressions_->emitCondition(*rule.when)));
  }
  isInAction_ = true;
  emitStatements(*rule.body);
  isInAction_ = false;
  out_->line("return true;");
  out_->close();
}

void BodyEmitter::emitWindowRules(const std::vector<Rule*>& rules) {
  for (const WindowEvent& event : kWindowEvents) {
    const auto isOnEvent = [&](const Rule* rule) { return rule->window == &event; };
    if (std::ranges::none_of(rules, isOnEvent)) {
      continue;
    }
    out_->line();
    out_->open(fmt::format("void {}(WindowFrame& frame) override", event.hook));
    for (const Rule* rule : rules) {
      if (isOnEvent(rule)) {
        emitWindowRule(*rule);
      }
    }
    out_->close();
  }
}

// The body is a lambda, so that the frame is changed after a `return` too.
void BodyEmitter::emitWindowRule(const Rule& rule) {
  quote(rule.where);
  out_->open("");
  out_->line(fmt::format("beginWindowRule({{{}, {}}});", quoteForCpp(rule.where.file->baseName()),
                         rule.where.line()));
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < rule.windowVariables.size(); ++i) {
    if (const Variable* variable = rule.windowVariables[i]) {
      const auto& [getter, setter] = kWindowArguments.at(i);
      const std::string name = expressions_->nameOf(*variable);
      out_->line(fmt::format("Int {} = static_cast<Int>({});", name, getter));
      if (!setter.empty()) {
        changes.push_back(fmt::format("{}({});", setter, name));
      }
    }
  }
  out_->open(rule.when != nullptr
                 ? fmt::format("if ({}) [&]", expressions_->emitCondition(*rule.when))
                 : "[&]");
  emitStatements(*rule.body);
  out_->close("}();");
  for (const std::string& change : changes) {
    out_->line(change);
  }
  out_->close();
}

void BodyEmitter::declareFromRow(const std::vector<Variable*>& variables) {
  for (const Variable* variable : variables) {
    out_->line(
        fmt::format("const Arg {} = row[{}];", expressions_->nameOf(*variable), variable->slot));
  }
}

void BodyEmitter::emitAlternative(const Alternative& alternative, const Step& step) {
  if (alternative.event != nullptr) {
    out_->open(fmt::format("for (Rows inner; const Row& outer : ({}(inner), inner))",
                           expressions_->nameOf(*alternative.event)));
  } else if (alternative.moment != nullptr) {
    out_->open(fmt::format("if (is({}))", alternative.moment->code));
  } else {
    out_->open(alternative.call ? fmt::format("if (is(Sys::{}))", callInfo(*alternative.call).name)
                                : "");
  }
  std::vector<std::string> conditions;
  for (const auto& [variable, from, view] : alternative.bindings) {
    const std::string name = expressions_->nameOf(*variable);
    const std::string source = alternative.event != nullptr ? fmt::format("outer[{}]", from)
                                                            : fmt::format("argument({})", from);
    out_->line(fmt::format("const Arg {} = {}{};", name, source, cppView(view)));
    if (view == View::SocketPath) {
      conditions.push_back(fmt::format("!{}.text().empty()", name));
    }
  }
  std::size_t next = 0;
  const auto takeTest = [&](std::size_t end) {
    const bool isAlone = conditions.size() + end - next == 1;
    for (; next < end; ++next) {
      const Expr& condition = *alternative.conditions[next];
      conditions.push_back(isAlone ? expressions_->emitCondition(condition)
                                   : expressions_->emit(condition));
    }
    const std::vector<std::string> all = std::exchange(conditions, {});
    return all.empty() ? "" : fmt::format("if ({}) ", fmt::join(all, " && "));
  };
  for (const auto& [variable, value, isLoop, position] : alternative.computed) {
    const std::string test = takeTest(position);
    out_->open(fmt::format("{}{} (const Arg {} {} {}{})", test, isLoop ? "for" : "if",
                           expressions_->nameOf(*variable), isLoop ? ":" : "=",
                           expressions_->emit(*value), isLoop ? "" : "; true"));
  }
  std::vector<std::string> outputs;
  outputs.reserve(step.outputs.size());
  for (const Variable* output : step.outputs) {
    outputs.push_back(fmt::format("{{{}, {}}}", output->slot, expressions_->nameOf(*output)));
  }
  out_->line(fmt::format("{}found.add({{{}}});", takeTest(alternative.conditions.size()),
                         fmt::join(outputs, ", ")));
  for (std::size_t open = 0; open <= alternative.computed.size(); ++open) {
    out_->close();
  }
}

void BodyEmitter::emitStatements(const Statement& statement) {
  if (statement.form != Form::Block) {
    emitStatement(statement);
    return;
  }
  for (const Statement* inner : statement.body) {
    emitStatement(*inner);
  }
}

void BodyEmitter::emitStatement(const Statement& statement) {
  ExpressionEmitter& code = *expressions_;
  const Variable* variable = statement.variable;
  switch (statement.form) {
    case Form::Block:
      out_->open("");
      emitStatements(statement);
      return out_->close();
    case Form::Let:
      return out_->line(
          fmt::format("{} {} = {};", cppType(variable->type), code.nameOf(*variable),
                      variable->initial != nullptr ? code.emit(*variable->initial) : "{}"));
    case Form::Assign:
      return out_->line(fmt::format("{} = {};", code.emitChanged(*statement.target),
                                    code.emit(*statement.value)));
    case Form::If:
      out_->open(fmt::format("if ({})", code.emitCondition(*statement.value)));
      emitStatements(*statement.body[0]);
      if (statement.body.size() == 2) {
        out_->reopen("} else {");
        emitStatements(*statement.body[1]);
      }
      return out_->close();
    case Form::For:
      if (variable->type.is(Kind::Path)) {
        out_->open(fmt::format("for (const Arg {} : {})", code.nameOf(*variable),
                               code.emit(*statement.value)));
      } else {
        out_->open(fmt::format("for (const Item& item : {})", code.emit(*statement.value)));
        out_->line(fmt::format("const auto {} = item.as<{}>();", code.nameOf(*variable),
                               cppType(variable->type)));
      }
      emitStatements(*statement.body[0]);
      return out_->close();
    case Form::Return:
      if (statement.value != nullptr) {
        return out_->line(fmt::format("return {};", code.emit(*statement.value)));
      }
      return out_->line(isInAction_ ? "return true;" : "return;");
    case Form::Break:
      return out_->line("break;");
    case Form::Continue:
      return out_->line("continue;");
    case Form::Do:
      return emitCallStatement(*statement.value);
  }
}

void BodyEmitter::emitCallStatement(const Expr& call) {
  if (call.text != " put") {
    out_->line(expressions_->emit(call) + ';');
    return;
  }
  // `counts[next()] += 1` has its key twice.
  const Expr* key = call.operands[1];
  while (key->text.starts_with(' ') && key->form == Expr::Form::Call) {
    key = key->operands[0];
  }
  out_->open("");
  out_->line(fmt::format("const auto key = {};", expressions_->emit(*key)));
  out_->line(expressions_->emitWith(call, {{key, "key"}}) + ';');
  out_->close();
}

}  // namespace chaperone::specc
