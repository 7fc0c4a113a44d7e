// specc, from the text of a spec to C++. Imports come from the working directory.

#include <algorithm>
#include <array>
#include <cctype>
#include <random>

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

// clang-format off
constexpr auto kWords = std::to_array<std::string_view>({
    "0", "64", "(-1)", "0x7fffffffffffffff", "(1 << 63)", "(1 / 0)", "true", "\"\"", "\"{}\"", "\"/*\"",
    "{}", "{1, 2}", "_", "any", "default", "int", "bool", "string", "Path", "Integer", "SockAddr",
    "Buffer", "set<int>", "map<string, set<int>>", "state", "shared", "const", "param", "on", "after",
    "openat", "execve", "connect", "sendmsg", "write", "mmap", "exit", "fake", "log", "pid"});
// clang-format on

std::vector<std::string_view> wordsOf(std::string_view text) {
  const auto isLetter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::vector<std::string_view> words;
  for (const auto* at = text.begin();
       (at = std::find_if(at, text.end(), isLetter)) != text.end();) {
    at = words.emplace_back(at, std::find_if_not(at, text.end(), isLetter)).end();
  }
  return words;
}

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

// Few changes of bytes get past the parser, so most often this replaces one whole word.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  std::string text(chaperone::fuzz::asText(data, size));
  const std::vector<std::string_view> words = wordsOf(text);
  if (words.empty() || random() % 4 == 0) {
    return LLVMFuzzerMutate(data, size, most);
  }
  const std::string_view old = words[random() % words.size()];
  const std::string word(random() % 2 == 0 ? words[random() % words.size()]
                                           : kWords[random() % kWords.size()]);
  text.replace(static_cast<std::size_t>(old.data() - text.data()), old.size(), word);
  return text.copy(reinterpret_cast<char*>(data), most);
}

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
