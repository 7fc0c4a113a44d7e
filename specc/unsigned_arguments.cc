#include "specc/unsigned_arguments.h"

#include <fmt/format.h>

#include <set>

#include "specc/constant_folding.h"

namespace chaperone::specc {
namespace {

// The variables that some alternative binds to an unsigned argument of 32 bits.
class UnsignedVariables {
 public:
  explicit UnsignedVariables(const Program& program) {
    for (const Event& event : program.events) {
      add(event.step);
    }
    for (const Rule& rule : program.rules) {
      for (const Step& step : rule.steps) {
        add(step);
      }
    }
  }

  [[nodiscard]] bool has(const Expr& operand) const {
    const bool isConverted = operand.builtin != nullptr && operand.text == " int";
    return variables_.contains((isConverted ? *operand.operands[0] : operand).variable);
  }

 private:
  void add(const Step& step) {
    if (!steps_.insert(&step).second) {
      return;
    }
    for (const Alternative& alternative : step.alternatives) {
      if (alternative.event != nullptr) {
        add(alternative.event->step);
      }
      for (const Binding& binding : alternative.bindings) {
        if (isUnsigned(alternative, binding.from)) {
          variables_.insert(binding.variable);
        }
      }
    }
  }

  [[nodiscard]] bool isUnsigned(const Alternative& alternative, std::size_t index) const {
    return alternative.event != nullptr
               ? variables_.contains(alternative.event->parameters[index])
               : alternative.call && callInfo(*alternative.call).args[index].type == IntType::UInt;
  }

  std::set<const Step*> steps_;
  std::set<const Variable*> variables_;
};

}  // namespace

void warnOfNegativeComparisons(const Program& program, Diagnostics& diagnostics) {
  const UnsignedVariables variables(program);
  for (const Expr& call : program.expressions) {
    if (call.builtin == nullptr || (call.text != "==" && call.text != "!=")) {
      continue;
    }
    for (const std::size_t side : {0U, 1U}) {
      const Expr& other = *call.operands[1 - side];
      if (const auto value = constantValue(other);
          value && *value < 0 && variables.has(*call.operands[side])) {
        diagnostics.warning(other.where,
                            fmt::format("the argument is unsigned, so it is never {}; write {:#x}",
                                        *value, static_cast<std::uint32_t>(*value)));
      }
    }
  }
}

}  // namespace chaperone::specc
