#include "runtime/unwind/frame_table.h"

#include <array>
#include <cstdlib>

namespace chaperone {
namespace {

constexpr int kMostRegisters = 32;  // of ThreadRegisters, on any instruction set
constexpr std::size_t kLongestExpression = 16;
constexpr std::size_t kMostRules = 8192;
constexpr std::uint64_t kTypicalRuleSize = 1024;

FrameRule::Expression expressionOf(const Dwarf_Op* steps, std::size_t length) {
  return {steps, steps + (length <= kLongestExpression ? length : 0)};
}

}  // namespace

FrameTable::FrameTable(std::unique_ptr<ElfFile> file) : file_(std::move(file)) {
  if (!file_) {
    return;
  }
  GElf_Phdr segment{};
  for (int i = 0; gelf_getphdr(file_->get(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_LOAD) {
      segments_.push_back(segment);
    }
  }
  // Without the section, libdw goes by PT_GNU_EH_FRAME and reads on to the end of the file.
  const std::uint64_t size =
      file_->loadedSize(".eh_frame") + (file_->section(".eh_frame") != nullptr ? 0 : file_->size());
  if (size <= ElfFile::kMostBytes) {
    table_.reset(dwarf_getcfi_elf(file_->get()));
    loadedSize_ = table_ ? size : 0;
  }
  file_->close();
}

std::optional<std::uint64_t> FrameTable::addressOf(std::uint64_t fileOffset) const {
  for (const GElf_Phdr& segment : segments_) {
    if (fileOffset - segment.p_offset < segment.p_filesz) {
      return fileOffset - segment.p_offset + segment.p_vaddr;
    }
  }
  return std::nullopt;
}

const FrameRule* FrameTable::ruleAt(std::uint64_t address) {
  auto found = rules_.find(address);
  if (found == rules_.end()) {
    if (rules_.size() >= kMostRules) {
      rules_.clear();
    }
    found = rules_.emplace(address, readRule(address)).first;
  }
  return found->second ? &*found->second : nullptr;
}

std::optional<FrameRule> FrameTable::readRule(std::uint64_t address) const {
  Dwarf_Frame* frame = nullptr;
  if (!table_ || dwarf_cfi_addrframe(table_.get(), address, &frame) != 0) {
    return std::nullopt;
  }
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  FrameRule rule;
  const int returnColumn = dwarf_frame_info(frame, nullptr, nullptr, &rule.isSignalFrame);
  Dwarf_Op* steps = nullptr;
  std::size_t length = 0;
  if (dwarf_frame_cfa(frame, &steps, &length) == 0) {
    rule.frameAddress = expressionOf(steps, length);
  }
  for (int column = 0; column < kMostRegisters; ++column) {
    const auto number = static_cast<std::size_t>(column);
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(frame, column, room.data(), &steps, &length) != 0) {
      rule.saved.push_back({number, {}});
      continue;
    }
    if (length != 0) {
      rule.saved.push_back({number, expressionOf(steps, length)});
    }
    const bool isUndefined = length == 0 && steps != nullptr;
    if (column == returnColumn && !isUndefined) {
      rule.returnColumn = number;
    }
  }
  return rule;
}

std::uint64_t FrameTable::memoryUse() const {
  return loadedSize_ + (rules_.size() * kTypicalRuleSize);
}

}  // namespace chaperone
