// The reader of one record of the ring, which a program can overwrite at will.

#include "arch/linux/recording/recorded_call.h"
#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;

  const std::string_view room = fuzz::asText(data, size);
  for (const auto part : {RecordedCall::Part::Entry, RecordedCall::Part::Whole}) {
    RecordedCall call;
    if (!call.load(room, part)) {
      continue;
    }
    fuzz::require(call.size() >= sizeof call.head() && call.size() <= size, "the reader moves on");
    for (const std::uint64_t argument : call.head().args) {
      for (const std::string_view fact :
           {call.memoryAt(argument, true),
            call.nameOf(static_cast<int>(argument), true).value_or("")}) {
        fuzz::require(room.find(fact) != std::string_view::npos, "every fact lies in the record");
      }
    }
  }
  return 0;
}
