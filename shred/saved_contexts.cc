#include "saved_contexts.h"

#include <algorithm>

#include "preload/saved_context.h"
#include "program_words.h"

namespace chaperone::shred {
namespace {

// The thread waits meanwhile.
constexpr std::uint64_t kMostToSearch = 16 << 20;
constexpr std::uint64_t kMostStaticData = 256 << 10;
constexpr std::uint64_t kPieceSize = 64 << 10;

// In words from the stack pointer: the program counter in a ucontext_t, and in the buffer of
// __builtin_setjmp.
constexpr std::ptrdiff_t kToContextCounter = 1;
constexpr std::ptrdiff_t kToContextCounterOnI386 = 7;
constexpr std::ptrdiff_t kToBuiltinCounter = -1;

class Search {
 public:
  Search(const RtIfc& runtime, const SavedContexts::Query& query, std::uint64_t guard)
      : runtime_(&runtime), query_(&query), guard_(guard) {}

  void through(MemoryRange range) {
    for (; !range.empty(); range.begin += kPieceSize) {
      std::uint64_t address = range.begin;
      const std::size_t count = std::min(range.size(), kPieceSize) / query_->wordSize;
      for (const std::uint64_t word : readWords(*runtime_, address, count, query_->wordSize)) {
        if (query_->dead.contains(word) && isPlainContext(address)) {
          keep(word);
        }
        if (query_->dead.contains(unmangled(word)) && !query_->jumpsAreAnnounced &&
            query_->isInsideFunction(unmangled(wordNear(address, SHRED_JMP_BUF_TO_COUNTER)))) {
          keep(unmangled(word));
        }
        address += query_->wordSize;
      }
    }
  }

  [[nodiscard]] std::optional<std::uint64_t> lowest() const { return lowest_; }

 private:
  void keep(std::uint64_t pointer) { lowest_ = std::min(lowest_.value_or(pointer), pointer); }

  [[nodiscard]] std::uint64_t unmangled(std::uint64_t word) const {
    return unmangle(word, guard_, query_->wordSize);
  }

  [[nodiscard]] std::uint64_t wordNear(std::uint64_t address, std::ptrdiff_t distance) const {
    const std::uint64_t place = address + static_cast<std::uint64_t>(distance * query_->wordSize);
    const std::vector<std::uint64_t> word = readWords(*runtime_, place, 1, query_->wordSize);
    return word.empty() ? 0 : word.front();
  }

  // On a stack, any old frame pointer with its return address would pass for one.
  [[nodiscard]] bool isPlainContext(std::uint64_t address) const {
    const auto resumes = [&](std::ptrdiff_t distance) {
      return query_->isInsideFunction(wordNear(address, distance));
    };
    return !query_->stack.contains(address) &&
           (resumes(kToBuiltinCounter) ||
            (!query_->jumpsAreAnnounced &&
             resumes(query_->wordSize == 4 ? kToContextCounterOnI386 : kToContextCounter)));
  }

  const RtIfc* runtime_;
  const SavedContexts::Query* query_;
  std::uint64_t guard_;
  std::optional<std::uint64_t> lowest_;
};

}  // namespace

std::optional<std::uint64_t> SavedContexts::findLowest(const RtIfc& runtime, Inspector& process,
                                                       const Query& query) {
  Search search(runtime, query,
                query.jumpsAreAnnounced ? 0 : pointerGuard(runtime, process, query.wordSize));
  std::vector<MemoryRange> places{
      {query.dead.end, query.stack.end}, {0, query.stack.begin}, {query.stack.end, kAllMemory.end}};
  std::uint64_t allowance = kMostToSearch;
  if (query.jumpsAreAnnounced) {
    places = staticData(runtime, process);
    allowance = kMostStaticData;
  }
  for (const MemoryRange& place : places) {
    for (const MemoryRange& written : process.writtenPages(place)) {
      const std::uint64_t size = std::min(written.size(), allowance);
      search.through({written.begin, written.begin + size});
      allowance -= size;
    }
  }
  return search.lowest();
}

// The executable's writable segments, and the zero-filled rest that follows them.
const std::vector<MemoryRange>& SavedContexts::staticData(const RtIfc& runtime,
                                                          Inspector& process) {
  if (!staticData_) {
    std::vector<MemoryRange> found;
    for (const Mapping& mapping : process.mappings(kAllMemory)) {
      if (mapping.writable && mapping.name == runtime.executable()) {
        found.push_back(mapping.range);
      } else if (mapping.name.empty() && !found.empty() &&
                 found.back().end == mapping.range.begin) {
        found.back().end = mapping.range.end;
      }
    }
    staticData_ = std::move(found);
  }
  return *staticData_;
}

std::uint64_t SavedContexts::pointerGuard(const RtIfc& runtime, Inspector& process,
                                          std::uint32_t wordSize) {
  if (!pointerGuard_) {
    const std::vector<std::uint64_t> random =
        readWords(runtime, readStartVectors(runtime, process, wordSize).randomBytes, 2, wordSize);
    pointerGuard_ = random.size() == 2 ? random.back() : 0;
  }
  return *pointerGuard_;
}

}  // namespace chaperone::shred
