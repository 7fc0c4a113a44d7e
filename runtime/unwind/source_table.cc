#include "runtime/unwind/source_table.h"

#include <dwarf.h>

#include <cstring>
#include <optional>

#include "runtime/unwind/demangle.h"

namespace chaperone {
namespace {

constexpr int kMostDepth = 64;
constexpr std::size_t kLongestText = 4096;

// Entries can share their ranges and their siblings, so a small file could keep us busy for ever.
class Budget {
 public:
  bool spend() { return ++spent_ <= kMostSteps; }

 private:
  static constexpr std::uint64_t kMostSteps = 4 << 20;

  std::uint64_t spent_ = 0;
};

std::string textOf(const char* text) {
  return text != nullptr ? std::string(text, ::strnlen(text, kLongestText)) : std::string();
}

std::string textOf(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  return textOf(dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute)));
}

std::optional<Dwarf_Word> numberOf(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) == 0 ? std::optional(number)
                                                                             : std::nullopt;
}

template <class Visit>
void forEachRange(Dwarf_Die& entry, Budget& budget, Visit visit) {
  Dwarf_Addr base = 0;
  MemoryRange range;
  for (std::ptrdiff_t next = 0;
       budget.spend() &&
       (next = dwarf_ranges(&entry, next, &base, &range.begin, &range.end)) > 0;) {
    // The linker leaves code that it has dropped at 0.
    if (range.begin != 0) {
      visit(range);
    }
  }
}

// `visit` says whether to go on into an entry's children.
template <class Visit>
void forEachBelow(Dwarf_Die& parent, Budget& budget, const Visit& visit, int depth = 0) {
  Dwarf_Die entry{};
  for (int status = dwarf_child(&parent, &entry); status == 0 && budget.spend();
       status = dwarf_siblingof(&entry, &entry)) {
    if (visit(entry) && depth < kMostDepth) {
      forEachBelow(entry, budget, visit, depth + 1);
    }
  }
}

std::string functionName(Dwarf_Die& function) {
  const std::string symbol = textOf(function, DW_AT_linkage_name);
  // A C function's linkage name is an alias at most, such as __GI__IO_puts.
  return symbol.starts_with("_Z") ? demangle(symbol) : textOf(function, DW_AT_name);
}

std::string fullPath(Dwarf_Die& unit, const char* file) {
  const std::string path = textOf(file);
  const std::string directory = textOf(unit, DW_AT_comp_dir);
  const bool isRelative = !path.empty() && !path.starts_with('/');
  return isRelative && directory.starts_with('/') ? directory + '/' + path : path;
}

SourcePlace callerOf(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = numberOf(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return {};
  }
  return {.file = fullPath(unit, dwarf_filesrc(files, *file, nullptr, nullptr)),
          .line = static_cast<int>(numberOf(inlined, DW_AT_call_line).value_or(0))};
}

}  // namespace

SourceTable::SourceTable(Dwarf* dwarf) {
  Budget budget;
  Dwarf_Die entry{};
  std::uint8_t type = 0;
  for (Dwarf_CU* unit = nullptr; budget.spend() && dwarf_get_units(dwarf, unit, &unit, nullptr,
                                                                   &type, &entry, nullptr) == 0;) {
    if (type == DW_UT_compile || type == DW_UT_skeleton) {
      forEachRange(entry, budget, [&](MemoryRange range) { units_.add(range, entry); });
    }
  }
  units_.sort();
}

// Outermost first.
std::vector<Dwarf_Die> SourceTable::functionsAt(Dwarf_Die& unit, std::uint64_t address) {
  Budget budget;
  const auto [place, isNew] = functions_.try_emplace(unit.cu);
  RangeIndex<Dwarf_Die>& index = place->second;
  if (isNew) {
    // A function may be defined anywhere: in a namespace, or as a lambda in another function.
    forEachBelow(unit, budget, [&](Dwarf_Die& entry) {
      if (dwarf_tag(&entry) == DW_TAG_subprogram) {
        forEachRange(entry, budget, [&](MemoryRange range) { index.add(range, entry); });
      }
      return true;
    });
    index.sort();
  }
  Dwarf_Die* outermost = index.find(address);
  if (outermost == nullptr) {
    return {};
  }
  std::vector<Dwarf_Die> found{*outermost};
  forEachBelow(*outermost, budget, [&](Dwarf_Die& entry) {
    const int tag = dwarf_tag(&entry);
    if (tag != DW_TAG_inlined_subroutine) {
      return tag == DW_TAG_lexical_block;
    }
    bool holdsAddress = false;
    forEachRange(entry, budget,
                 [&](MemoryRange range) { holdsAddress |= range.contains(address); });
    if (holdsAddress && found.size() < kMostDepth) {
      found.push_back(entry);
    }
    return holdsAddress;
  });
  return found;
}

std::vector<SourcePlace> SourceTable::placesAt(std::uint64_t address) {
  Dwarf_Die* unit = units_.find(address);
  if (unit == nullptr) {
    return {};
  }
  std::vector<SourcePlace> places(1);
  if (Dwarf_Line* line = dwarf_getsrc_die(unit, address)) {
    places.back().file = fullPath(*unit, dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &places.back().line);
  }
  std::vector<Dwarf_Die> functions = functionsAt(*unit, address);
  for (; !functions.empty(); functions.pop_back()) {
    places.back().function = functionName(functions.back());
    if (functions.size() > 1) {
      places.push_back(callerOf(*unit, functions.back()));
    }
  }
  return places;
}

}  // namespace chaperone
