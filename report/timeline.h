#pragma once

#include <string>
#include <unordered_map>

#include "chaperone/descriptor.h"
#include "report/entry.h"

namespace chaperone::report {

// Writes events in the Trace Event format, which Perfetto and chrome://tracing open. The file is
// opened late, so a log that cannot be read costs nobody an older timeline.
class Timeline {
 public:
  explicit Timeline(std::string path) : path_(std::move(path)) {}

  void take(const Entry& entry);
  void finish();

 private:
  void begin(std::string_view phase, std::string_view name, const Entry& entry);
  void flush();

  std::string path_;
  Descriptor file_;
  std::string text_ = R"({"displayTimeUnit":"ms","traceEvents":[)";
  bool isEmpty_ = true;
  std::unordered_map<int, std::string> programs_;  // by process
};

}  // namespace chaperone::report
