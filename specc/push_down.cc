#include "specc/push_down.h"

#include <algorithm>

#include "specc/constant_folding.h"

namespace chaperone::specc {
namespace {

constexpr std::size_t kMaxConditions = 32;

// Functions can call one another, doubling the work each time.
constexpr int kMaxNodes = 1024;

// (argument & mask), or a constant.
struct Operand {
  std::optional<std::uint8_t> arg;
  std::int64_t bits = -1;
};

using Operands = std::map<const Variable*, Operand>;

Tests either(Tests first, const Tests& second) {
  first.insert(first.end(), second.begin(), second.end());
  const bool isAlways = std::ranges::any_of(first, &Condition::empty);
  return isAlways || first.size() > kMaxConditions ? always() : first;
}

Tests compare(const Operand& operand, std::string_view op, std::int64_t value) {
  const auto test = [&](Compare how, std::int64_t bound) {
    return Tests{{{*operand.arg, how, bound, static_cast<std::uint64_t>(operand.bits)}}};
  };
  if (op == "==" || op == "!=") {
    return test(op == "==" ? Compare::Equal : Compare::NotEqual, value);
  }
  if (op == "<" || op == ">=") {
    return test(op == "<" ? Compare::Less : Compare::NotLess, value);
  }
  return value == INT64_MAX ? always()
                            : test(op == "<=" ? Compare::Less : Compare::NotLess, value + 1);
}

struct Relation {
  std::string_view op;
  std::string_view negated;
  std::string_view mirrored;
};

constexpr std::array<Relation, 6> kRelations{{{"==", "!=", "=="},
                                              {"!=", "==", "!="},
                                              {"<", ">=", ">"},
                                              {">=", "<", "<="},
                                              {">", "<=", "<"},
                                              {"<=", ">", ">="}}};

const Relation* findRelation(std::string_view op) {
  const auto* found = std::ranges::find(kRelations, op, &Relation::op);
  return found == kRelations.end() ? nullptr : found;
}

class Translator {
 public:
  // The tests for "the condition has the value `wanted`".
  Tests translate(const Expr& condition, bool wanted, const Operands& known) {
    if (--budget_ < 0 || condition.form != Expr::Form::Call) {
      return always();
    }
    if (condition.function != nullptr) {
      return translateFunction(condition, wanted, known);
    }
    const std::string& op = condition.text;
    const std::vector<Expr*>& operands = condition.operands;
    if (op == "!") {
      return translate(*operands[0], !wanted, known);
    }
    if (op == "&&" || op == "||") {
      const Tests left = translate(*operands[0], wanted, known);
      const Tests right = translate(*operands[1], wanted, known);
      return (op == "&&") == wanted ? both(left, right) : either(left, right);
    }
    if (op == " bool" || op == "isNull") {
      const std::optional<Operand> value = operandOf(*operands[0], known);
      return value && value->arg ? compare(*value, (op == "isNull") == wanted ? "==" : "!=", 0)
                                 : always();
    }
    if ((op == "in" || op == "contains") && operands[0]->type.key == Kind::Int) {
      return translateMembership(*operands[0], *operands[1], wanted, known);
    }
    const Relation* relation = findRelation(op);
    if (relation == nullptr || !operands[0]->type.is(Kind::Int)) {
      return always();
    }
    relation = wanted ? relation : findRelation(relation->negated);
    const std::optional<Operand> left = operandOf(*operands[0], known);
    const std::optional<Operand> right = operandOf(*operands[1], known);
    if (!left || !right || left->arg.has_value() == right->arg.has_value()) {
      return always();
    }
    return left->arg ? compare(*left, relation->op, right->bits)
                     : compare(*right, relation->mirrored, left->bits);
  }

 private:
  std::optional<Operand> operandOf(const Expr& value, const Operands& known) {
    if (const std::optional<std::int64_t> constant = constantValue(value)) {
      return Operand{std::nullopt, *constant};
    }
    if (const auto found = known.find(value.variable); found != known.end()) {
      return found->second;
    }
    if (--budget_ < 0 || value.builtin == nullptr) {
      return std::nullopt;
    }
    if (value.text == " int") {
      return operandOf(*value.operands[0], known);
    }
    const auto left = value.text == "&" ? operandOf(*value.operands[0], known) : std::nullopt;
    const auto right = left ? operandOf(*value.operands[1], known) : std::nullopt;
    if (!right || (left->arg && right->arg)) {
      return std::nullopt;
    }
    return Operand{left->arg ? left->arg : right->arg, left->bits & right->bits};
  }

  // Only a function that is one `return`.
  Tests translateFunction(const Expr& call, bool wanted, const Operands& known) {
    const Statement* body = call.function->body;
    if (body == nullptr || body->body.size() != 1 ||
        body->body[0]->form != Statement::Form::Return) {
      return always();
    }
    Operands parameters;
    for (std::size_t i = 0; i < call.operands.size(); ++i) {
      if (const std::optional<Operand> operand = operandOf(*call.operands[i], known)) {
        parameters[call.function->parameters[i]] = *operand;
      }
    }
    return translate(*body->body[0]->value, wanted, parameters);
  }

  Tests translateMembership(const Expr& set, const Expr& item, bool wanted, const Operands& known) {
    const Variable* variable = set.variable;
    const bool isConst = variable != nullptr && variable->storage == Variable::Storage::Const;
    const Expr& literal = isConst ? *variable->initial : set;
    const std::optional<Operand> value = operandOf(item, known);
    if (literal.form != Expr::Form::SetOf || !value || !value->arg) {
      return always();
    }
    Tests tests = wanted ? Tests{} : always();
    for (const Expr* member : literal.operands) {
      const std::optional<std::int64_t> constant = constantValue(*member);
      const Tests one = constant ? compare(*value, wanted ? "==" : "!=", *constant) : always();
      tests = wanted ? either(tests, one) : both(tests, one);
    }
    return tests;
  }

  int budget_ = kMaxNodes;
};

}  // namespace

Tests always() { return {Condition{}}; }

Tests both(const Tests& first, const Tests& second) {
  if (first.size() * second.size() > kMaxConditions) {
    return first;
  }
  Tests product;
  for (const Condition& left : first) {
    for (const Condition& right : second) {
      Condition joined = left;
      joined.insert(joined.end(), right.begin(), right.end());
      joined.resize(std::min(joined.size(), kMaxTestsInCondition));
      product.push_back(std::move(joined));
    }
  }
  return product;
}

Tests pushDown(const Expr& condition, const Registers& registers) {
  Operands known;
  for (const auto& [variable, arg] : registers) {
    known[variable] = {arg};
  }
  return Translator().translate(condition, true, known);
}

}  // namespace chaperone::specc
