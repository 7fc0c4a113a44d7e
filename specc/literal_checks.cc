#include "specc/literal_checks.h"

#include <fmt/format.h>

#include <optional>
#include <span>
#include <tuple>

#include "chaperone/errors.h"
#include "chaperone/glob.h"
#include "chaperone/socket_address.h"
#include "specc/builtins.h"
#include "specc/constant_folding.h"

namespace chaperone::specc {
namespace {

using Form = Expr::Form;

// The number of values that a format takes, or nothing if a brace stands alone.
std::optional<std::size_t> countPlaceholders(std::string_view format) {
  std::size_t count = 0;
  for (std::size_t i = format.find_first_of("{}"); i != std::string_view::npos;
       i = format.find_first_of("{}", i + 2)) {
    const std::string_view pair = format.substr(i, 2);
    if (pair != "{}" && pair != "{{" && pair != "}}") {
      return std::nullopt;
    }
    count += pair == "{}" ? 1 : 0;
  }
  return count;
}

}  // namespace

void checkMessage(Frame& frame, const Expr& call) {
  const auto message = std::span(call.operands).subspan(call.builtin->parameters.size());
  for (const Expr* value : message) {
    if (value->type.is(Kind::Void) || value->type.is(Kind::Paths) ||
        (value->type.isContainer() && value->type.key == Kind::Void)) {
      frame.error(value->where, "this has no value to print");
    }
  }
  if (message.empty()) {
    if (call.operands.empty()) {
      frame.error(call.where, fmt::format("'{}' needs a format string", call.text));
    }
  } else if (message.front()->form != Form::String) {
    // The program's text must never become a format.
    if (message.size() > 1) {
      frame.error(message.front()->where, "a format is a string literal");
    }
  } else if (const auto count = countPlaceholders(message.front()->text); !count) {
    frame.error(message.front()->where,
                "a format has only {} for a value, and {{ and }} for braces");
  } else if (*count != message.size() - 1) {
    frame.error(message.front()->where,
                fmt::format("the format takes {} values, not {}", *count, message.size() - 1));
  }
}

void checkLiteralOperands(Frame& frame, const Expr& call) {
  const std::string& name = call.text;
  if (name == "abort" || name == "kill") {
    const auto value = constantValue(*call.operands[0]);
    if (value && (*value < 1 || *value > (name == "abort" ? 511 : 64))) {
      frame.error(call.operands[0]->where, name == "abort"
                                               ? "abort takes a positive errno, such as EPERM"
                                               : "kill takes a signal, such as SIGKILL");
    }
  }
  if (call.operands.size() != 2 || call.operands[1]->form != Form::String) {
    return;
  }
  const Type& first = call.operands[0]->type;
  const std::string& text = call.operands[1]->text;
  try {
    if (name == "matches" && first.is(Kind::Path)) {
      std::ignore = Glob(text, "/");
    } else if (name == "isInNet") {
      std::ignore = SocketAddress().isInNetwork(text);
    } else if (name == "set" && first.is(Kind::SockAddr)) {
      std::ignore = SocketAddress::parse(text);
    }
  } catch (const Error& error) {
    frame.error(call.operands[1]->where, error.what());
  }
}

}  // namespace chaperone::specc
