// The reader of a journal's log. Nothing here touches a file.

#include <sstream>

#include "supervisors/journal/history.h"
#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace journal;

  History history;
  std::istringstream lines{std::string(chaperone::fuzz::asText(data, size))};
  for (std::string line; std::getline(lines, line);) {
    try {
      history.apply(Record::parse(line));
    } catch (const chaperone::Error&) {
      continue;
    }
  }
  for (const Id node : history.subtree(kRoot)) {
    static_cast<void>(history.pathOf(history[node].spot.value_or(Spot{})));
    static_cast<void>(history.isChanged(node) && history.homePathOf(node).empty());
  }
  return 0;
}
