// Mapping files, and through them the rule-file syntax and globs.

#include "chaperone/errors.h"
#include "chaperone/rule_file.h"
#include "runtime/base/printable.h"
#include "runtime/syntax/mapping_file.h"
#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;
  using fuzz::require;

  const std::string_view text = fuzz::asText(data, size);
  if (text.find('\0') == std::string_view::npos) {
    const std::vector<RuleLine> lines = parseRules(quoteField(text), "quoted");
    require(lines.size() == 1 && lines[0].fields == std::vector{std::string(text)},
            "a quoted field reads back as it was");
  }
  try {
    for (const MappingRule& rule : readMappingFile(fuzz::InputFile(text).path(), "/start")) {
      for (const std::string& path : {"/" + rule.supervisor, std::string("/usr/bin/make")}) {
        require(!rule.executable.matches(path) || path.ends_with('/') ||
                    rule.executable.matches(path + "/inside"),
                "a matched directory covers its contents");
        static_cast<void>(rule.executable.progressIn(path));
      }
    }
  } catch (const Error& error) {
    require(printable(error.what()) == error.what(), "an error is safe to show");
  }
  return 0;
}
