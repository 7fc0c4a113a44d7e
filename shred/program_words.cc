#include "program_words.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string>

namespace chaperone::shred {

std::vector<std::uint64_t> readWords(const RtIfc& runtime, std::uint64_t address, std::size_t count,
                                     std::uint32_t wordSize) {
  std::vector<std::uint64_t> words(count);
  char* bytes = reinterpret_cast<char*>(words.data());
  words.resize(runtime.readMemory(Address{address}, {bytes, count * wordSize}) / wordSize);
  for (std::size_t i = wordSize == sizeof(std::uint32_t) ? words.size() : 0; i-- > 0;) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes + (i * sizeof word), sizeof word);
    words[i] = word;
  }
  return words;
}

StartVectors readStartVectors(const RtIfc& runtime, Inspector& process, std::uint32_t wordSize) {
  constexpr std::size_t kMostWords = 1 << 14;
  const std::vector<ThreadFacts> threads = process.threads();
  const auto main = std::ranges::find(threads, runtime.pid(), &ThreadFacts::tid);
  const std::uint64_t start = main != threads.end() ? main->stack.end : 0;
  const std::vector<std::uint64_t> count = readWords(runtime, start, 1, wordSize);
  if (count.empty()) {
    return {};
  }
  const std::vector<std::uint64_t> words =
      readWords(runtime, start + ((count.front() + 2) * wordSize), kMostWords, wordSize);
  auto word = std::ranges::find(words, 0);
  StartVectors vectors{.environment = {words.begin(), word}};
  // unsetenv(3) leaves further null pointers.
  word = std::find_if(word, words.end(), [](std::uint64_t each) { return each != 0; });
  for (; words.end() - word >= 2 && *word != AT_NULL; word += 2) {
    vectors.randomBytes = *word == AT_RANDOM ? word[1] : vectors.randomBytes;
  }
  return vectors;
}

}  // namespace chaperone::shred
