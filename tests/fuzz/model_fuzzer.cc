// The reader of anomaly's models. One that is joined with itself must stay the same.

#include <cstdlib>

#include "chaperone/errors.h"
#include "supervisors/anomaly/model_file.h"
#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace anomaly;
  using chaperone::parseRules;

  const Model model = parseModel(parseRules(chaperone::fuzz::asText(data, size), "model"), "model");
  Model joined = model;
  joined.add(model);
  if (textOf(joined) != textOf(model)) {
    std::abort();
  }
  joined.forget("a");
  return 0;
} catch (const chaperone::Error&) {
  return 0;
}
