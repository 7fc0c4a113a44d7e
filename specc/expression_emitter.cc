#include "specc/expression_emitter.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "specc/builtins.h"
#include "specc/constant_folding.h"
#include "specc/cpp_names.h"

namespace chaperone::specc {
namespace {

using Form = Expr::Form;
using Storage = Variable::Storage;

const Variable* parameterIn(const Expr& expression) {
  if (const Variable* variable = expression.variable) {
    return variable->storage == Storage::Param ? variable : nullptr;
  }
  for (const Expr* operand : expression.operands) {
    if (const Variable* parameter = parameterIn(*operand)) {
      return parameter;
    }
  }
  return nullptr;
}

Use useOfOperand(const Builtin& builtin, std::size_t index) {
  const auto takes = [&](Kind kind) {
    return std::ranges::find(builtin.parameters, kind, &Type::kind) != builtin.parameters.end();
  };
  if (builtin.name == "switchTo") {
    return index == 0 ? Use::Supervisor : Use::Text;
  }
  if (builtin.opensFiles) {
    return index == (builtin.name == "copyFile" ? 1 : 0) ? Use::Name : Use::Text;
  }
  if (builtin.name == "isInNet") {
    return Use::Network;
  }
  if (builtin.name == "matches" && takes(Kind::Path)) {
    return Use::Glob;
  }
  const bool mayMeetPath =
      takes(Kind::Path) || takes(Kind::SockAddr) || takes(Kind::Set) || takes(Kind::Map);
  return mayMeetPath && builtin.name != "set" ? Use::Name : Use::Text;
}

}  // namespace

bool isFixedAtStart(const Expr& expression) {
  if (const Variable* variable = expression.variable) {
    return variable->storage == Storage::Const || variable->storage == Storage::Param;
  }
  constexpr std::array<std::string_view, 4> kJoiners{"+", "format", "dirname", "toString"};
  const bool joinsText = expression.builtin != nullptr && expression.type.is(Kind::String) &&
                         std::ranges::find(kJoiners, expression.text) != kJoiners.end();
  if (expression.form == Form::Call && !joinsText) {
    return constantValue(expression).has_value();
  }
  return expression.form != Form::Choice &&
         std::ranges::all_of(expression.operands,
                             [](const Expr* one) { return isFixedAtStart(*one); });
}

std::string cppType(const Type& type) {
  switch (type.kind) {
    case Kind::Void:
      return "void";
    case Kind::Int:
      return "Int";
    case Kind::Bool:
      return "bool";
    case Kind::String:
      return "std::string";
    case Kind::Set:
      return fmt::format("Set<{}>", cppType({type.key}));
    case Kind::Map:
      return fmt::format("Map<{}, {}>", cppType({type.key}), cppType({type.mapped}));
    case Kind::Paths:
      return "std::vector<Arg>";
    default:
      return "Arg";
  }
}

std::string cppNumber(std::int64_t number) {
  return number == INT64_MIN ? "INT64_MIN" : std::to_string(number);
}

std::string ExpressionEmitter::uniqueName(const void* definition, std::string_view prefix,
                                          const std::string& name) {
  std::string& known = names_[definition];
  if (known.empty()) {
    // A spec's name can hide an imported one.
    known = fmt::format("{}_{}", prefix, name);
    if (const int count = ++timesTaken_[known]; count > 1) {
      known = fmt::format("{}{}_{}", prefix, count, name);
    }
  }
  return known;
}

std::string ExpressionEmitter::memberName(const Variable& variable) {
  constexpr std::array<std::string_view, 4> kPrefixes{"const", "param", "state", "shared"};
  const auto place =
      static_cast<std::size_t>(variable.storage) - static_cast<std::size_t>(Storage::Const);
  return uniqueName(&variable, kPrefixes.at(place), variable.name.text);
}

std::string ExpressionEmitter::nameOf(const Variable& variable) {
  if (variable.storage < Storage::Const) {
    return "v_" + variable.name.text;
  }
  return (variable.storage == Storage::State ? "" : "tree->") + memberName(variable);
}

std::string ExpressionEmitter::nameOf(const Function& function) {
  if (!names_.contains(&function)) {
    functions.push_back(&function);
  }
  const std::string name = uniqueName(&function, "fn", function.name.text);
  return function.body == nullptr ? "::helper::" + function.name.text : name;
}

std::string ExpressionEmitter::nameOf(const Event& event) {
  if (!names_.contains(&event)) {
    events.push_back(&event);
  }
  return uniqueName(&event, "event", event.name.text);
}

std::string ExpressionEmitter::emitWith(const Expr& expression,
                                        std::map<const Expr*, std::string> substitutes) {
  substitutes_ = std::move(substitutes);
  std::string code = emit(expression);
  substitutes_.clear();
  return code;
}

std::string ExpressionEmitter::emit(const Expr& expression, Use use) {
  if (const auto found = substitutes_.find(&expression); found != substitutes_.end()) {
    return found->second;
  }
  const bool isConstant = isFixedAtStart(expression);
  std::string code = translate(expression, use, isConstant);
  if (isConstant && use != Use::Text &&
      (expression.type.is(Kind::String) || expression.type.key == Kind::String)) {
    pins.emplace(use, expression.form == Form::String ? code + 'v' : code);
  }
  return code;
}

std::string ExpressionEmitter::emitChanged(const Expr& name) {
  const std::string code = nameOf(*name.variable);
  return name.variable->storage >= Storage::State ? "changing(" + code + ')' : code;
}

std::string ExpressionEmitter::emitCondition(const Expr& expression) {
  const std::string code = emit(expression);
  const bool isWrapped = expression.builtin != nullptr && expression.builtin->code.starts_with('(');
  return isWrapped ? code.substr(1, code.size() - 2) : code;
}

std::string ExpressionEmitter::emitInitialValue(const Variable& variable) {
  hoists_ = false;
  std::string code =
      emit(*variable.initial, variable.storage == Storage::Const ? Use::Text : Use::Name);
  hoists_ = true;
  return code;
}

std::string ExpressionEmitter::translate(const Expr& expression, Use use, bool isConstant) {
  const std::vector<Expr*>& operands = expression.operands;
  switch (expression.form) {
    case Form::Int:
      return fmt::format("Int{{{}{}}}", cppNumber(expression.number),
                         expression.text.empty() ? "" : " /* " + expression.text + " */");
    case Form::Bool:
      return expression.number != 0 ? "true" : "false";
    case Form::String:
      return quoteForCpp(expression.text) + 's';
    case Form::Name:
      return nameOf(*expression.variable);
    case Form::Choice: {
      // A supervisor must be loaded before the program can write to its file.
      const Use ofArms = use == Use::Supervisor ? use : Use::Name;
      return fmt::format("({} ? {} : {})", emit(*operands[0]), emit(*operands[1], ofArms),
                         emit(*operands[2], ofArms));
    }
    case Form::SetOf:
    case Form::MapOf:
      return emitBraces(expression, isConstant);
    case Form::Call:
      break;
  }
  if (expression.builtin != nullptr) {
    return emitBuiltin(expression, isConstant);
  }
  std::string code = nameOf(*expression.function) + '(';
  for (std::size_t i = 0; i < operands.size(); ++i) {
    code += (i == 0 ? "" : ", ") + emit(*operands[i]);
  }
  return code + ')';
}

std::string ExpressionEmitter::emitBraces(const Expr& braces, bool isConstant) {
  std::string code = cppType(braces.type) + '{';
  for (std::size_t i = 0; i < braces.operands.size(); ++i) {
    code += (i == 0 ? "" : ", ") + emit(*braces.operands[i], isConstant ? Use::Text : Use::Name);
  }
  code += '}';
  if (!isConstant || !hoists_ || braces.operands.empty()) {
    return code;
  }
  std::string& name = names_[&braces];
  if (name.empty()) {
    name = fmt::format("literal{}", hoisted.size());
    hoisted.push_back({cppType(braces.type), name, code});
  }
  return "tree->" + name;
}

void ExpressionEmitter::expectDirectory(const Expr& directory) {
  if (directory.form == Form::Choice) {
    expectDirectory(*directory.operands[1]);
    expectDirectory(*directory.operands[2]);
  } else if (const Variable* parameter =
                 isFixedAtStart(directory) ? parameterIn(directory) : nullptr) {
    std::string code = emit(directory);
    directoryParameters.emplace(parameter->name.text, std::move(code));
  }
}

std::string ExpressionEmitter::emitBuiltin(const Expr& call, bool isConstant) {
  if (call.builtin->name == "isInDir") {
    expectDirectory(*call.operands[1]);
  }
  opensFiles = opensFiles || call.builtin->opensFiles;
  if (!call.builtin->trait.empty()) {
    traits.insert(call.builtin->trait);
  }
  const std::string& pattern = call.builtin->code;
  std::string code;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '$') {
      code += pattern[i];
    } else if (pattern[++i] == '*') {
      code += emitMessage(call);
    } else if (pattern[i] == '0' && call.builtin->changesFirst) {
      code += emitChanged(*call.operands[0]);
    } else if (pattern[i] == '+') {
      for (std::size_t rest = 1; rest < call.operands.size(); ++rest) {
        code += (rest == 1 ? "" : ", ") + emit(*call.operands[rest], Use::Text);
      }
    } else {
      const auto index = static_cast<std::size_t>(pattern[i] - '0');
      code +=
          emit(*call.operands[index], isConstant ? Use::Text : useOfOperand(*call.builtin, index));
    }
  }
  return code;
}

std::string ExpressionEmitter::emitShown(const Expr& value) {
  const std::string code = emit(value, Use::Text);
  if (value.type.is(Kind::Integer)) {
    return fmt::format("show({}.number())", code);
  }
  if (value.type.isArgument()) {
    return code + ".text()";
  }
  return value.type.is(Kind::String) ? code : fmt::format("show({})", code);
}

std::string ExpressionEmitter::emitMessage(const Expr& call) {
  const auto message = std::span(call.operands).subspan(call.builtin->parameters.size());
  if (message.empty()) {
    return "{}";
  }
  const Expr& format = *message.front();
  if (format.form != Form::String || format.text.find_first_of("{}") == std::string::npos) {
    return emitShown(format);
  }
  std::string code = fmt::format("fillIn({}sv, {{", quoteForCpp(format.text));
  for (std::size_t i = 1; i < message.size(); ++i) {
    code += (i == 1 ? "" : ", ") + emitShown(*message[i]);
  }
  return code + "})";
}

}  // namespace chaperone::specc
