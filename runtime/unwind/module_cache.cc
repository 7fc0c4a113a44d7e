#include "runtime/unwind/module_cache.h"

#include <algorithm>

namespace chaperone {
namespace {

constexpr std::size_t kMostModules = 128;
constexpr std::size_t kMostPlacements = 2048;

// Room for the largest module, which would otherwise be read again for each backtrace.
constexpr std::uint64_t kMostBytes = 2 * ElfFile::kMostBytes;

std::uint64_t memoryUse(const Module& module) {
  return module.frames.memoryUse() + (module.names ? module.names->memoryUse() : 0);
}

}  // namespace

std::shared_ptr<Module> ModuleCache::find(const ModuleKey& key) {
  const auto found = modules_.find(key);
  if (found == modules_.end()) {
    return nullptr;
  }
  found->second->lastUse = ++uses_;
  return found->second;
}

std::shared_ptr<Module> ModuleCache::add(const ModuleKey& key, std::unique_ptr<ElfFile> file) {
  const auto module = std::make_shared<Module>(Module{FrameTable(std::move(file)), {}, ++uses_});
  modules_[key] = module;
  trim();
  return module;
}

void ModuleCache::trim() {
  std::uint64_t bytes = 0;
  for (const auto& [key, module] : modules_) {
    bytes += memoryUse(*module);
  }
  while (modules_.size() > 1 && (modules_.size() > kMostModules || bytes > kMostBytes)) {
    const auto oldest = std::ranges::min_element(
        modules_, {}, [](const auto& entry) { return entry.second->lastUse; });
    bytes -= memoryUse(*oldest->second);
    modules_.erase(oldest);
  }
}

const Placement* ModuleCache::recall(int pid, std::uint64_t address) const {
  const auto found = placements_.upper_bound({pid, address});
  return found != placements_.end() && found->first.first == pid &&
                 found->second.mapping.range.contains(address)
             ? &found->second
             : nullptr;
}

void ModuleCache::remember(int pid, const Placement& placement) {
  if (placements_.size() >= kMostPlacements) {
    placements_.clear();
  }
  const MemoryRange range = placement.mapping.range;
  placements_.erase(placements_.upper_bound({pid, range.begin}),
                    placements_.upper_bound({pid, range.end}));
  placements_[{pid, range.end}] = placement;
}

}  // namespace chaperone
