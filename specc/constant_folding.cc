#include "specc/constant_folding.h"

namespace chaperone::specc {
namespace {

// Constants can be built from one another, doubling the work each time.
constexpr int kMaxNodes = 256;

std::optional<std::int64_t> apply(std::string_view op, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  if (op == "|" || op == "&") {
    return op == "|" ? left | right : left & right;
  }
  if ((op == "+" && !__builtin_add_overflow(left, right, &result)) ||
      (op == "-" && !__builtin_sub_overflow(left, right, &result)) ||
      (op == "*" && !__builtin_mul_overflow(left, right, &result))) {
    return result;
  }
  if (op == "<<" && right >= 0 && right < 64) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(left) << right);
  }
  return std::nullopt;
}

std::optional<std::int64_t> fold(const Expr& expression, int& budget) {
  if (--budget < 0 || !expression.type.is(Kind::Int)) {
    return std::nullopt;
  }
  if (expression.form == Expr::Form::Int) {
    return expression.number;
  }
  if (const Variable* variable = expression.variable) {
    const bool isKnown =
        variable->storage == Variable::Storage::Const && variable->initial != nullptr;
    return isKnown ? fold(*variable->initial, budget) : std::nullopt;
  }
  if (expression.builtin == nullptr || expression.operands.empty()) {
    return std::nullopt;
  }
  const auto left = fold(*expression.operands[0], budget);
  if (left && expression.operands.size() == 1) {
    return expression.text == "~" ? ~*left : apply(expression.text == "-" ? "-" : "", 0, *left);
  }
  const auto right = left ? fold(*expression.operands[1], budget) : std::nullopt;
  return right ? apply(expression.text, *left, *right) : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> constantValue(const Expr& expression) {
  int budget = kMaxNodes;
  return fold(expression, budget);
}

}  // namespace chaperone::specc
