#include "runtime/unwind/module_map.h"

#include <algorithm>

#include "runtime/unwind/mapped_image.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kLargestVdso = 1 << 20;
constexpr std::uint64_t kSampleSize = 4096;

bool isVdso(const Mapping& mapping) { return mapping.name == "[vdso]"; }

std::uint64_t fileOffsetOf(std::uint64_t address, const Mapping& mapping) {
  return address - mapping.range.begin + mapping.offset;
}

}  // namespace

std::uint64_t ModuleMap::Entry::offsetOf(std::uint64_t address) const {
  const std::uint64_t inFile = fileOffsetOf(address, mapping);
  return module ? module->frames.addressOf(inFile).value_or(inFile) : inFile;
}

const ModuleMap::Entry* ModuleMap::find(std::uint64_t address) {
  for (const Entry& entry : entries_) {
    if (entry.mapping.range.contains(address)) {
      return &entry;
    }
  }
  if (!kAllMemory.contains(address)) {
    return nullptr;
  }
  if (std::optional<Entry> entry = recall(address)) {
    return &entries_.emplace_back(std::move(*entry));
  }
  std::vector<Mapping> found = process_->mappings({address, address + 1});
  return found.empty() ? nullptr : &entries_.emplace_back(identify(std::move(found.front())));
}

bool ModuleMap::isCode(std::uint64_t address) {
  const Entry* entry = find(address);
  return entry != nullptr && entry->mapping.executable;
}

const FrameRule* ModuleMap::ruleAt(std::uint64_t address) {
  const Entry* entry = find(address);
  if (entry == nullptr || !entry->module) {
    return nullptr;
  }
  FrameTable& frames = entry->module->frames;
  const std::optional<std::uint64_t> own = frames.addressOf(fileOffsetOf(address, entry->mapping));
  return own ? frames.ruleAt(*own) : nullptr;
}

NameTable& ModuleMap::namesOf(const Entry& entry) {
  std::unique_ptr<NameTable>& names = entry.module->names;
  if (!names) {
    names = std::make_unique<NameTable>(
        open(entry), entry.mapping.name,
        [this](const std::string& path) { return process_->reachFile(path); });
    cache_->trim();
  }
  return *names;
}

// No call that changes the map need stop, so what we remember is checked each time. Before Linux
// 6.11, that costs far less than finding the address in the map.
std::optional<ModuleMap::Entry> ModuleMap::recall(std::uint64_t address) {
  const Placement* known = cache_->recall(runtime_->pid(), address);
  if (known == nullptr || (!isVdso(known->mapping) && !process_->isStillMapped(known->mapping)) ||
      keyOf(known->mapping, known->source) != known->key) {
    return std::nullopt;
  }
  std::shared_ptr<Module> module = cache_->find(known->key);
  return module ? std::optional(Entry{*known, std::move(module)}) : std::nullopt;
}

ModuleMap::Entry ModuleMap::identify(Mapping mapping) {
  using enum ModuleSource;
  Entry entry{{std::move(mapping)}};
  if (!entry.mapping.executable || (entry.mapping.inode == 0 && !isVdso(entry.mapping))) {
    return entry;
  }
  // Our own path is the quickest, and the only one where the process is not dumpable.
  for (const ModuleSource source : {OurPath, TheirPath, Executable, Memory}) {
    if (std::optional<ModuleKey> key = keyOf(entry.mapping, source)) {
      entry.source = source;
      entry.key = std::move(*key);
      entry.module = cache_->find(entry.key);
      if (!entry.module) {
        entry.module = cache_->add(entry.key, open(entry));
      }
      cache_->remember(runtime_->pid(), entry);
      break;
    }
  }
  return entry;
}

// Nothing unless the source leads to what is mapped.
std::optional<ModuleKey> ModuleMap::keyOf(const Mapping& mapping, ModuleSource source) {
  if (source == ModuleSource::Memory) {
    if (!isVdso(mapping) && lostFiles_ == LostFiles::Ignore) {
      return std::nullopt;
    }
    std::string start(std::min(mapping.range.size(), isVdso(mapping) ? kLargestVdso : kSampleSize),
                      '\0');
    start.resize(runtime_->readMemory(Address{mapping.range.begin}, start));
    return ModuleKey{{mapping.device, mapping.inode}, std::move(start)};
  }
  const std::optional<FileVersion> version =
      isVdso(mapping) ? std::nullopt : versionOf(pathOf(mapping, source));
  if (!version || version->inode != mapping.inode) {
    return std::nullopt;
  }
  // On btrfs and overlayfs, the map shows another device than stat(2) does. But without the same
  // device, our path may lead to a namesake of the process's file.
  if (source == ModuleSource::OurPath && version->device != mapping.device) {
    const std::optional<ModuleKey> theirs = keyOf(mapping, ModuleSource::TheirPath);
    return !theirs || theirs->version == version ? std::optional(ModuleKey{*version})
                                                 : std::nullopt;
  }
  return ModuleKey{*version};
}

std::string ModuleMap::pathOf(const Mapping& mapping, ModuleSource source) {
  if (source == ModuleSource::Executable) {
    return process_->reachExecutable();
  }
  return source == ModuleSource::TheirPath ? process_->reachFile(mapping.name) : mapping.name;
}

std::unique_ptr<ElfFile> ModuleMap::open(const Placement& placement) {
  if (placement.source != ModuleSource::Memory) {
    return ElfFile::open(pathOf(placement.mapping, placement.source), placement.key.version);
  }
  return ElfFile::ofImage(isVdso(placement.mapping)
                              ? placement.key.start
                              : readMappedImage(*runtime_, *process_, placement.mapping));
}

}  // namespace chaperone
