#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "chaperone/descriptor.h"
#include "runtime/base/write_fully.h"

namespace chaperone {

// The file behind --log. Its descriptor is above 2 and closes on exec.
class LogFile {
 public:
  // Throws Error if it cannot be opened for appending.
  explicit LogFile(std::string name);

  // Appends whole lines. After a failure, `written` counts the bytes of the complete lines that
  // arrived, and a regular file ends with the last of them.
  WriteOutcome append(std::string_view lines);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int descriptor() const { return fd_.get(); }

  // A pipe, socket or terminal: someone reads it as it is written.
  [[nodiscard]] bool isStream() const { return isStream_; }

  // A stream that the command has too, whose reader waits for every writer to close it.
  [[nodiscard]] bool isInheritedStream() const { return isStream_ && isInherited_; }

 private:
  void takeBack(std::size_t bytes);

  std::string name_;
  Descriptor fd_;
  bool isStream_ = false;
  bool isInherited_ = false;
};

}  // namespace chaperone
