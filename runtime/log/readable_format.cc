#include "runtime/log/readable_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <system_error>

#include "chaperone/constants.h"
#include "runtime/base/printable.h"
#include "runtime/log/action_name.h"

namespace chaperone {
namespace {

void appendValue(std::string& out, const Value& value);

void appendFields(std::string& out, char open, std::span<const Field> fields, char close) {
  out += open;
  std::string_view separator;
  for (const Field& field : fields) {
    out += separator;
    separator = ", ";
    if (!field.name.empty()) {
      appendPrintable(out, field.name);
      out += '=';
    }
    appendValue(out, field.value);
  }
  out += close;
}

void appendValue(std::string& out, const Value& value) {
  switch (value.kind) {
    case Value::Kind::Null:
      out += "NULL";
      break;
    case Value::Kind::Signed:
      out += fmt::format_int(value.number).c_str();
      break;
    case Value::Kind::Unsigned:
      out += fmt::format_int(static_cast<std::uint64_t>(value.number)).c_str();
      break;
    case Value::Kind::Decimal:
      out += fmt::format("{}", value.decimal);
      break;
    case Value::Kind::Boolean:
      out += value.number != 0 ? "true" : "false";
      break;
    case Value::Kind::Text:
      appendQuoted(out, value.text);
      break;
    case Value::Kind::Symbol:
      appendPrintable(out, value.text);
      break;
    case Value::Kind::List:
      appendFields(out, '[', value.fields, ']');
      break;
    case Value::Kind::Object:
      appendFields(out, '{', value.fields, '}');
      break;
  }
  if (value.truncated) {
    out += "...";
  }
}

void appendProcess(std::string& out, const Record& record) {
  appendPrintable(out, record.exe.substr(record.exe.rfind('/') + 1));
  out += fmt::format("[{}", record.pid);
  if (record.tid != 0 && record.tid != record.pid) {
    out += fmt::format("/{}", record.tid);
  }
  if (!record.abi.empty()) {
    out += ' ';
    out += record.abi;
  }
  out += "]:";
}

void appendCall(std::string& out, const Record& record) {
  if (!record.syscall.empty()) {
    out += ' ';
    appendPrintable(out, record.syscall);
    appendFields(out, '(', record.args, ')');
  }
  if (record.error != 0) {
    out += fmt::format(" = -1 {} ({})", errnoName(record.error),
                       std::generic_category().message(record.error));
  } else if (record.result) {
    out += " = ";
    appendValue(out, *record.result);
  }
  const auto showsPath = [&record](const Field& arg) { return arg.value.text == record.path; };
  if (!record.path.empty() && std::ranges::none_of(record.args, showsPath)) {
    out += " on ";
    appendQuoted(out, record.path);
  }
}

}  // namespace

void appendReadableLine(std::string& out, const Record& record) {
  out += kLinePrefix;
  if (!record.supervisor.empty()) {
    appendPrintable(out, record.supervisor);
    out += ": ";
  }
  if (record.pid != 0) {
    appendProcess(out, record);
  } else {
    out.pop_back();  // each part below brings its own space
  }
  if (record.action != Action::Allow && record.action != Action::Note) {
    out += ' ';
    out += actionName(record.action);
  }
  appendCall(out, record);
  if (!record.message.empty()) {
    out += out.back() == ':' ? " " : ": ";
    appendPrintable(out, record.message);
  }
  if (!record.where.file.empty()) {
    out += fmt::format(" ({}:{})", printable(record.where.file), record.where.line);
  }
  out += '\n';
}

}  // namespace chaperone
