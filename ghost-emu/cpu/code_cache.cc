#include "ghost-emu/cpu/code_cache.h"

namespace chaperone::ghost {

Op* CodeCache::at(std::uint64_t address) {
  if (Op* op = recent(address)) {
    return op;
  }
  const std::uint64_t first = address & ~(kChunkBytes - 1);
  const auto [place, isNew] = chunks_.try_emplace(first);
  Chunk& chunk = place->second;
  if (isNew) {
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      chunk[i].handler = i < kChunkOps ? undecoded_ : boundary_;
      chunk[i].address = first + (i * 4);
    }
  }
  return recent_[recentIndex(address)] = &chunk[(address - first) / 4];
}

void CodeCache::invalidate(std::uint64_t start, std::uint64_t end) {
  for (auto place = chunks_.lower_bound(start & ~(kChunkBytes - 1));
       place != chunks_.end() && place->first < end; ++place) {
    const std::size_t first = start > place->first ? (start - place->first) / 4 : 0;
    for (std::size_t i = first; i < kChunkOps && place->second[i].address < end; ++i) {
      place->second[i].handler = undecoded_;
    }
  }
}

void CodeCache::trim() {
  if (chunks_.size() > kMaxChunks) {
    chunks_.clear();
    recent_.fill(nullptr);
  }
}

}  // namespace chaperone::ghost
