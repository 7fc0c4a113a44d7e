#pragma once

#include <span>
#include <string>
#include <string_view>

#include "elf_file.h"

namespace chaperone::shred {

// One that keeps what the program drops in pools of its own, out of free(3)'s sight.
struct LanguageRuntime {
  std::string_view name;
  std::span<const std::string_view> switches;  // environment entries that make it use malloc(3)
  bool collectsGarbage = false;                // and runs code that has no unwind tables
};

inline constexpr std::string_view kPythonSwitch = "PYTHONMALLOC=malloc";

// For readLinkage().
bool isLandmark(std::string_view name);

// The one that a program or library holds or links to, if any.
const LanguageRuntime* findRuntime(const Linkage& linkage);

bool refusesPythonSwitch(const LanguageRuntime& runtime);

// The note for one that has no switches.
std::string describeMiss(const LanguageRuntime& runtime);

}  // namespace chaperone::shred
