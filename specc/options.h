#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace chaperone::specc {

struct Options {
  enum class Goal : std::uint8_t { Library, Check, Cpp, CacheEntry, Help, Version };

  Goal goal = Goal::Library;
  std::string spec;
  std::vector<std::string> helpers;
  std::vector<std::string> includeDirectories;
  std::string output;
  std::string dependencyFile;
};

// Throws Error.
Options parseOptions(std::span<const std::string> words);

std::string_view usage();

}  // namespace chaperone::specc
