#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/linux/abi/stub_layout.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// Our own copy of one record.
class RecordedCall {
 public:
  enum class Part : std::uint8_t { Entry, Whole };

  RecordedCall() = default;
  RecordedCall(const RecordedCall&) = delete;  // its facts point into it
  RecordedCall& operator=(const RecordedCall&) = delete;
  ~RecordedCall() { clear(); }

  // `room` starts with the record, and the program may be writing to it. False if the record is not
  // one that the stub could have made.
  bool load(std::string_view room, Part part);
  void clear();  // it quotes the program's memory

  [[nodiscard]] const stub::RecordHead& head() const { return head_; }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  // As of the entry, or else as of the exit where the record has that too. Memory is all that was
  // copied from that address on.
  [[nodiscard]] std::string_view memoryAt(std::uint64_t address, bool atExit) const;
  [[nodiscard]] std::optional<std::string_view> nameOf(int fd, bool atExit) const;

 private:
  struct Fact {
    bool isName;
    bool isOfExit;
    std::uint64_t key;
    std::string_view bytes;
  };

  stub::RecordHead head_{};
  std::string bytes_;
  std::vector<Fact> facts_;
};

}  // namespace chaperone
