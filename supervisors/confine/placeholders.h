#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rules.h"

// The `{...}` in the patterns of may-read and its kin, which stand for words of the command line.

namespace confine {

class CommandWords {
 public:
  CommandWords(const std::vector<std::string>& command, std::string startDirectory);

  // Globs, none if the command line lacks such a word. Throws Error if the pattern is malformed.
  [[nodiscard]] std::vector<std::string> expand(const Rule& rule) const;

  // The placeholder for the word that names just this path, if any does.
  [[nodiscard]] std::optional<std::string> placeholderFor(const std::string& path) const;

  // Where a part of a word, such as an input's stem, stands as a whole part of a file's name.
  struct Echo {
    std::size_t start;
    std::size_t size;
    std::string placeholder;
    std::string directory;  // that holds what the word names
    std::string directoryPlaceholder;
  };
  [[nodiscard]] std::optional<Echo> findEcho(const std::string& name) const;

  // Whether the text occurs in any word, with no letter or digit beside it.
  [[nodiscard]] bool mentions(const std::string& text) const;

  [[nodiscard]] const std::string& startDirectory() const { return start_; }

 private:
  struct Argument {
    std::string source;  // as a placeholder names it
    std::string text;
  };

  [[nodiscard]] std::vector<std::string> textsOf(const Rule& rule, const std::string& source) const;
  [[nodiscard]] std::optional<std::string> partOf(const std::string& text,
                                                  const std::string& part) const;

  std::vector<std::string> command_;
  std::string start_;
  std::vector<Argument> arguments_;  // the steadier sources first
};

}  // namespace confine
