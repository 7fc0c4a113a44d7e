#include "specc/move_values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "specc/builtins.h"

namespace chaperone::specc {
namespace {

using Form = MoveValue::Form;
using Part = MoveValue::Part;

constexpr std::size_t kMaxCodes = 16;
constexpr std::size_t kMaxCodeSize = 16 << 10;

bool isAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

std::string forName(const std::string& code, std::string_view name) {
  std::string filled;
  for (const char byte : code) {
    filled += byte == MoveValue::kFile ? name : std::string_view(&byte, 1);
  }
  return filled;
}

// Adds what `value` takes from the name, as C++ that `==` can compare.
void blur(MoveValue& into, const MoveValue& value, const Type& type) {
  if (!value.dependsOnName()) {
    return;
  }
  const bool isComparable =
      value.form == Form::Blurred || (type.isScalar() && value.part != Part::Whole);
  const std::vector<std::string> codes =
      isComparable ? value.codes : MoveValue::blurredFile().codes;
  into.form = Form::Blurred;
  into.reach = std::max(into.reach, value.reach);
  for (const std::string& code : codes) {
    if (std::ranges::count(into.codes, code) == 0) {
      into.codes.push_back(code);
    }
  }
  if (into.codes.size() > kMaxCodes) {
    into = MoveValue::blurredFile();
  }
}

// Nothing if there are too many.
std::vector<std::string> codesOfCall(const Expr& call, const std::vector<MoveValue>& operands,
                                     ExpressionEmitter& expressions) {
  std::vector<std::map<const Expr*, std::string>> choices(1);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::vector<std::map<const Expr*, std::string>> longer;
    for (const std::string& code : operands[i].codes) {
      for (auto choice : choices) {
        choice[call.operands[i]] = code;
        longer.push_back(std::move(choice));
      }
      if (longer.size() > kMaxCodes || code.size() > kMaxCodeSize) {
        return {};
      }
    }
    choices = std::move(longer);
  }
  std::vector<std::string> codes;
  codes.reserve(choices.size());
  for (auto& choice : choices) {
    codes.push_back(expressions.emitWith(call, std::move(choice)));
  }
  return codes;
}

Part partOfResult(const Expr& call, const std::vector<MoveValue>& operands) {
  const bool isOfWhole = call.builtin != nullptr && operands.front().part == Part::Whole;
  if (isOfWhole && isAmong(call.text, {" string", " path", " key"})) {
    return Part::Whole;
  }
  if (isOfWhole && (call.text == "basename" ||
                    (call.text == "endsWith" && call.operands[1]->form == Expr::Form::String &&
                     call.operands[1]->text.find('/') == std::string::npos))) {
    return Part::LastComponent;
  }
  const bool needsMore = std::ranges::any_of(operands, [](const MoveValue& operand) {
    return operand.dependsOnName() && operand.part != Part::LastComponent;
  });
  const bool looksAtFiles = call.builtin != nullptr && call.builtin->isFact;
  return needsMore || looksAtFiles ? Part::Other : Part::LastComponent;
}

}  // namespace

bool Truth::isPlain() const { return *this == always() || *this == never() || *this == unknown(); }

Truth Truth::operator!() const {
  if (!isPlain()) {
    return Truth("(!" + code_ + ')');
  }
  if (*this == unknown()) {
    return *this;
  }
  return *this == always() ? never() : always();
}

Truth Truth::operator&(const Truth& other) const {
  if (*this == never() || other == always() || *this == other) {
    return *this;
  }
  return other == never() || *this == always()
             ? other
             : Truth(fmt::format("({} & {})", code_, other.code_));
}

Truth Truth::operator|(const Truth& other) const {
  if (*this == always() || other == never() || *this == other) {
    return *this;
  }
  return other == always() || *this == never()
             ? other
             : Truth(fmt::format("({} | {})", code_, other.code_));
}

MoveValue MoveValue::ofFile() { return {Form::Named, {{kFile}}, Part::Whole}; }

MoveValue MoveValue::blurredFile() { return {Form::Blurred, {kFile + std::string(".text()")}}; }

MoveValue MoveValue::forgotten() const { return dependsOnName() ? blurredFile() : MoveValue{}; }

MoveValue eitherOf(const MoveValue& first, const MoveValue& second, const Type& type) {
  MoveValue either;
  const auto isComputed = [](const MoveValue& value) {
    return value.form == Form::Known || value.form == Form::Named;
  };
  if (!isComputed(first) || !isComputed(second) ||
      first.codes.size() + second.codes.size() > kMaxCodes) {
    blur(either, first, type);
    blur(either, second, type);
    return either;
  }
  either = {.form = std::max(first.form, second.form),
            .codes = first.codes,
            .part = first.part == second.part ? first.part : Part::Other,
            .reach = std::max(first.reach, second.reach)};
  either.codes.insert(either.codes.end(), second.codes.begin(), second.codes.end());
  if (!first.pins.empty() && !second.pins.empty()) {
    either.pins = first.pins;
    either.pins.insert(either.pins.end(), second.pins.begin(), second.pins.end());
  }
  return either;
}

MoveValue applyCall(const Expr& call, const std::vector<MoveValue>& operands,
                    ExpressionEmitter& expressions) {
  MoveValue result{.form = Form::Known};
  bool isComputed =
      call.form == Expr::Form::Call || !std::ranges::any_of(operands, &MoveValue::dependsOnName);
  for (const MoveValue& operand : operands) {
    isComputed = isComputed && (operand.form == Form::Known || operand.form == Form::Named);
    result.form = operand.dependsOnName() ? Form::Named : result.form;
    result.reach = std::max(result.reach, operand.reach);
    result.isOtherPath = result.isOtherPath || operand.isOtherPath;
  }
  result.codes = isComputed ? codesOfCall(call, operands, expressions) : std::vector<std::string>{};
  if (result.codes.empty()) {
    result.form = Form::Unknown;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      blur(result, operands[i], call.operands[i]->type);
    }
  } else if (result.form == Form::Named) {
    result.part = partOfResult(call, operands);
  } else if (call.builtin != nullptr && isAmong(call.text, {" path", " items", "path"})) {
    result.pins = operands.front().pins;
  }
  return result;
}

Truth truthOfTest(const MoveValue& test, const Truth& reached, bool canFault) {
  std::vector<std::string> parts;
  parts.reserve(test.codes.size());
  for (const std::string& code : test.codes) {
    std::string before = forName(code, "move.from");
    std::string after = forName(code, "move.to");
    if (test.form == Form::Blurred) {
      parts.push_back(fmt::format("({}) == ({})", before, after));
      continue;
    }
    if (!reached.isPlain()) {
      before.insert(0, reached.code() + ".before() && ");
      after.insert(0, reached.code() + ".after() && ");
    }
    parts.push_back(canFault
                        ? fmt::format("Shift::attempt([&] {{ return {}; }}, [&] {{ return {}; }})",
                                      before, after)
                        : fmt::format("Shift({}, {})", before, after));
  }
  return Truth(test.form == Form::Blurred
                   ? fmt::format("Shift::unknownIf({})", fmt::join(parts, " && "))
                   : fmt::format("({})", fmt::join(parts, " + ")));
}

bool pinsOperands(const Expr& test, const std::vector<MoveValue>& operands,
                  ExpressionEmitter& expressions) {
  if (test.builtin == nullptr) {
    return false;
  }
  const Type& first = test.builtin->parameters.front();
  const bool isGlob = test.text == "matches" && !first.is(Kind::String);
  const bool compares = isGlob || isAmong(test.text, {"==", "!=", "isInDir"}) ||
                        (isAmong(test.text, {"in", "contains"}) && first.isContainer());
  if (!compares || !std::ranges::all_of(operands, [](const MoveValue& operand) {
        return operand.form == Form::Named ? operand.part == Part::Whole : !operand.pins.empty();
      })) {
    return false;
  }
  for (const MoveValue& operand : operands) {
    for (const std::string& code : operand.pins) {
      expressions.pins.emplace(isGlob ? Use::Glob : Use::Name, code);
    }
  }
  return true;
}

}  // namespace chaperone::specc
