#include "runtime/unwind/name_table.h"

#include <elfutils/libdwelf.h>

#include <algorithm>

#include "runtime/unwind/demangle.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kMostBytesOfPlaces = 4 << 20;

bool hasDwarf(const ElfFile& file) {
  return file.section(".debug_info") != nullptr || file.section(".zdebug_info") != nullptr;
}

// libdw 0.188 reads such a section's last string past its end.
bool hasEndlessString(const ElfFile::Section& section) {
  if (!section.name.ends_with("_str") && !section.name.ends_with("_str.dwo")) {
    return false;
  }
  const Elf_Data* data = elf_getdata(section.handle, nullptr);
  return data != nullptr && data->d_buf != nullptr && data->d_size > 0 &&
         static_cast<const char*>(data->d_buf)[data->d_size - 1] != '\0';
}

Dwarf* beginDwarf(const NamedElf& holder) {
  // First, since this decompresses the sections.
  Dwarf* dwarf = holder.file ? dwarf_begin_elf(holder.file->get(), DWARF_C_READ, nullptr) : nullptr;
  if (dwarf != nullptr && std::ranges::any_of(holder.file->sections(), hasEndlessString)) {
    dwarf_end(dwarf);
    return nullptr;
  }
  return dwarf;
}

}  // namespace

NameTable::NameTable(std::unique_ptr<ElfFile> file, const std::string& path, const Reach& reach) {
  if (!file || file->loadedSize("") > ElfFile::kMostBytes ||
      (file->sections().empty() && file->size() > ElfFile::kMostBytes)) {
    return;
  }
  module_ = {std::move(file), path};
  std::vector<const ElfFile*> files{module_.file.get()};
  if (!hasDwarf(*module_.file)) {
    debugFile_ = findDebugFile(module_, reach);
  }
  if (debugFile_.file) {
    files.push_back(debugFile_.file.get());
  }
  symbols_ = SymbolTable(files);
  readDwarf(debugFile_.file ? debugFile_ : module_, reach);
  for (const NamedElf* used : {&module_, &debugFile_, &supplement_}) {
    if (used->file) {
      used->file->close();
      loadedSize_ += used->file->loadedSize("");
    }
  }
}

// libdw would look for a missing supplement by itself, and for a supplement's own.
void NameTable::readDwarf(const NamedElf& holder, const Reach& reach) {
  dwarf_.reset(beginDwarf(holder));
  if (!dwarf_) {
    return;
  }
  const char* link = nullptr;
  const void* id = nullptr;
  if (const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &link, &id); size > 0) {
    const std::string_view buildId(static_cast<const char*>(id), static_cast<std::size_t>(size));
    supplement_ = findSupplement(holder, link, buildId, reach);
    supplementDwarf_.reset(beginDwarf(supplement_));
    if (!supplementDwarf_ || dwelf_dwarf_gnu_debugaltlink(supplementDwarf_.get(), &link, &id) > 0) {
      return;
    }
    dwarf_setalt(dwarf_.get(), supplementDwarf_.get());
  }
  sources_ = SourceTable(dwarf_.get());
}

const std::vector<SourcePlace>& NameTable::placesAt(std::uint64_t address) {
  if (const auto found = places_.find(address); found != places_.end()) {
    return found->second;
  }
  if (placesSize_ > kMostBytesOfPlaces) {
    places_.clear();
    placesSize_ = 0;
  }
  std::vector<SourcePlace> places = sources_.placesAt(address);
  if (places.empty()) {
    places.emplace_back();
  }
  // DWARF has neither the scope of a static C++ function nor the public name of an alias.
  if (const std::string_view symbol = symbols_.functionAt(address); !symbol.empty()) {
    places.back().function = demangle(symbol);
  }
  for (const SourcePlace& place : places) {
    placesSize_ += sizeof place + place.function.size() + place.file.size();
  }
  return places_[address] = std::move(places);
}

}  // namespace chaperone
