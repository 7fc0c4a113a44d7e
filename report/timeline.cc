#include "report/timeline.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstring>

#include "chaperone/errors.h"
#include "runtime/base/json_string.h"
#include "runtime/base/write_fully.h"

namespace chaperone::report {

void Timeline::begin(std::string_view phase, std::string_view name, const Entry& entry) {
  text_ += fmt::format(R"({}{{"ph":"{}","pid":{},"tid":{},"name":)",
                       std::exchange(isEmpty_, false) ? "\n" : ",\n", phase, entry.pid, entry.tid);
  appendJsonString(text_, name);
}

void Timeline::take(const Entry& entry) {
  constexpr std::size_t kChunkSize = 256 << 10;
  if (std::string& program = programs_[entry.pid]; program != entry.exe) {
    program = entry.exe;
    begin("M", "process_name", entry);
    text_ += R"(,"args":{"name":)";
    appendJsonString(text_, program);
    text_ += "}}";
  }
  const bool isSpan = entry.isCall() && entry.duration;
  const std::string message = textAt(entry.whole, "message");
  begin(isSpan ? "X" : "i", entry.isCall() || message.empty() ? entry.syscall : message, entry);
  text_ += fmt::format(R"(,"ts":{},)", entry.start());
  text_ += isSpan ? fmt::format(R"("dur":{})", *entry.duration) : R"("s":"t")";
  text_.append(R"(,"args":)").append(entry.line).append("}");
  if (text_.size() >= kChunkSize) {
    flush();
  }
}

void Timeline::finish() {
  text_ += "\n]}\n";
  flush();
}

// It holds all that the log does, so it is as private.
void Timeline::flush() {
  if (!file_) {
    file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  }
  if (const int error = file_ ? writeFully(file_.get(), text_).error : errno; error != 0) {
    throw Error(fmt::format("cannot write {}: {}", path_, std::strerror(error)));
  }
  text_.clear();
}

}  // namespace chaperone::report
