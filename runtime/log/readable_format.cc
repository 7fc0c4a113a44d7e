#include "runtime/log/readable_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <span>
#include <system_error>

#include "chaperone/constants.h"
#include "runtime/base/printable.h"
#include "runtime/log/action_name.h"

namespace chaperone {
namespace {

constexpr std::int64_t kMicrosecondsPerSecond = 1'000'000;

// Parameters of ECMA-48's SGR.
constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::string_view kRed = "31";
constexpr std::string_view kGreen = "32";
constexpr std::string_view kYellow = "33";
constexpr std::string_view kCyan = "36";

class LineWriter {
 public:
  LineWriter(std::string& out, const Record& record, bool colours)
      : out_(&out), record_(&record), colours_(colours) {}

  void writeEvent() {
    paint(kFaint, [&] { addSource(); });
    const std::size_t start = out_->size();
    if (record_->action != Action::Allow && record_->action != Action::Note) {
      add(" ");
      paint(kRed, [&] { add(actionName(record_->action)); });
    }
    addCall();
    if (!record_->message.empty()) {
      add(out_->size() == start ? " " : ": ");
      paint(kYellow, [&] { appendPrintable(*out_, record_->message); });
    }
    if (!record_->where.file.empty()) {
      add(fmt::format(" ({}:{})", printable(record_->where.file), record_->where.line));
    }
    add("\n");
  }

  void writeFrame(const StackFrame& frame) {
    paint(kFaint, [&] { add(kLinePrefix); });
    add("    at ");
    if (!frame.function.empty()) {
      paint(kBold, [&] { appendPrintable(*out_, frame.function); });
      add(" ");
    }
    if (!frame.file.empty()) {
      paint(kGreen, [&] { add(fmt::format("{}:{}", printable(frame.file), frame.line)); });
      add(" ");
    }
    paint(kFaint, [&] {
      add(frame.module.empty() ? fmt::format("({:#x})", frame.address)
                               : fmt::format("({}+{:#x})", printable(frame.module), frame.offset));
    });
    add("\n");
  }

 private:
  void add(std::string_view text) { *out_ += text; }

  template <class Write>
  void paint(std::string_view colour, Write write) {
    if (colours_) {
      add("\x1b[");
      add(colour);
      add("m");
    }
    write();
    if (colours_) {
      add("\x1b[0m");
    }
  }

  // Each later part brings its own space.
  void addSource() {
    add(kLinePrefix.substr(0, kLinePrefix.size() - 1));
    if (record_->display.time) {
      addTime();
    }
    if (!record_->supervisor.empty()) {
      add(" ");
      appendPrintable(*out_, record_->supervisor);
      add(":");
    }
    if (record_->pid == 0) {
      return;
    }
    add(" ");
    appendPrintable(*out_, record_->exe.substr(record_->exe.rfind('/') + 1));
    add(fmt::format("[{}", record_->pid));
    if (record_->tid != 0 && record_->tid != record_->pid) {
      add(fmt::format("/{}", record_->tid));
    }
    if (!record_->abi.empty()) {
      add(" ");
      add(record_->abi);
    }
    add("]:");
  }

  void addTime() {
    const std::int64_t time =
        std::chrono::floor<std::chrono::microseconds>(record_->time.time_since_epoch()).count();
    const std::time_t seconds = time / kMicrosecondsPerSecond;
    std::tm parts{};
    ::localtime_r(&seconds, &parts);
    add(fmt::format(" {:02}:{:02}:{:02}.{:06}", parts.tm_hour, parts.tm_min, parts.tm_sec,
                    time % kMicrosecondsPerSecond));
  }

  void addCall() {
    const Record& record = *record_;
    if (!record.syscall.empty()) {
      add(" ");
      paint(kBold, [&] { appendPrintable(*out_, record.syscall); });
      addFields("(", record.args, ")");
    }
    if (record.error != 0) {
      add(" = ");
      paint(kRed, [&] {
        add(fmt::format("-1 {} ({})", errnoName(record.error),
                        std::generic_category().message(record.error)));
      });
    } else if (record.result) {
      add(" = ");
      addValue(*record.result);
    }
    const auto showsPath = [&](const Value& value) {
      return value.text == record.path || value.target == record.path;
    };
    if (!record.path.empty() && std::ranges::none_of(record.args, showsPath, &Field::value) &&
        !(record.result && showsPath(*record.result))) {
      add(" on ");
      paint(kGreen, [&] { appendQuoted(*out_, record.path); });
    }
    if (record.duration && record.display.duration) {
      add(fmt::format(" <{} s>", secondsText(*record.duration)));
    }
  }

  void addFields(std::string_view open, std::span<const Field> fields, std::string_view close) {
    add(open);
    std::string_view separator;
    for (const Field& field : fields) {
      add(separator);
      separator = ", ";
      if (!field.name.empty()) {
        appendPrintable(*out_, field.name);
        add("=");
      }
      addValue(field.value);
    }
    add(close);
  }

  void addValue(const Value& value) {
    switch (value.kind) {
      case Value::Kind::Null:
        add("NULL");
        break;
      case Value::Kind::Signed:
        add(fmt::format_int(value.number).c_str());
        break;
      case Value::Kind::Unsigned:
        add(fmt::format_int(static_cast<std::uint64_t>(value.number)).c_str());
        break;
      case Value::Kind::Decimal:
        add(fmt::format("{}", value.decimal));
        break;
      case Value::Kind::Boolean:
        add(value.number != 0 ? "true" : "false");
        break;
      case Value::Kind::Text:
        paint(kGreen, [&] { appendQuoted(*out_, value.text); });
        break;
      case Value::Kind::Symbol:
        appendPrintable(*out_, value.text);
        break;
      case Value::Kind::List:
        addFields("[", value.fields, "]");
        break;
      case Value::Kind::Object:
        addFields("{", value.fields, "}");
        break;
    }
    if (!value.target.empty()) {
      paint(kCyan, [&] {
        add("<");
        appendPrintable(*out_, value.target);
        add(">");
      });
    }
    if (value.truncated) {
      add("...");
    }
  }

  std::string* out_;
  const Record* record_;
  bool colours_;
};

}  // namespace

void appendReadableLine(std::string& out, const Record& record, bool mayColour) {
  LineWriter writer(out, record, mayColour && record.display.colour);
  writer.writeEvent();
  for (const StackFrame& frame : record.stack) {
    writer.writeFrame(frame);
  }
}

std::string secondsText(std::chrono::microseconds time) {
  return fmt::format("{}.{:06}", time.count() / kMicrosecondsPerSecond,
                     time.count() % kMicrosecondsPerSecond);
}

}  // namespace chaperone
