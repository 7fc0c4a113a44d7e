// specc, from the text of a spec to C++. Imports come from the working directory.

#include <algorithm>

#include "specc/front_end.h"
#include "tests/fuzz/fuzz_input.h"

namespace {

// A quoted import could name any file of the host's.
bool importsOnlyNames(std::string_view text) {
  constexpr std::string_view kWord = "import";
  for (std::size_t at = 0; (at = text.find(kWord, at)) != std::string_view::npos;) {
    at += kWord.size();
    const std::size_t next = text.find_first_not_of(" \t\r\n\f\v\xc2\xa0", at);
    if (next != std::string_view::npos && (text[next] == '"' || text[next] == '/')) {
      return false;
    }
  }
  return true;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;

  const std::string_view text = fuzz::asText(data, size);
  if (!importsOnlyNames(text)) {
    return -1;
  }
  const specc::FrontEnd spec({"input.sup", std::string(text)}, {});
  const std::string report = spec.diagnostics().render();
  fuzz::require(std::ranges::none_of(
                    report, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }),
                "a diagnostic is safe to show");
  if (spec.diagnostics().hasErrors()) {
    fuzz::require(report.find(": error: ") != std::string::npos, "a refusal gives its reason");
  } else if (!spec.program().modules.front().supervisors.empty()) {
    fuzz::require(!spec.translate().source.empty(), "an accepted spec is translated");
  }
  return 0;
}
