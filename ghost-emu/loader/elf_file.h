#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/descriptor.h"
#include "chaperone/errors.h"
#include "runtime/base/elf_reader.h"

namespace chaperone::ghost {

// A program cannot be started; code() is what execve(2) would say.
class LoadError : public Error {
 public:
  LoadError(int code, const std::string& what) : Error(what), code_(code) {}
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

struct Segment {
  int protection = 0;
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t fileSize = 0;
  std::uint64_t memorySize = 0;
};

struct Symbol {
  std::string name;
  std::uint64_t address = 0;
};

// A SPARC executable or shared library whose headers have been checked. Throws LoadError.
class ElfFile {
 public:
  explicit ElfFile(std::string file);

  [[noreturn]] void reject(const std::string& cause) const;
  [[nodiscard]] std::optional<Symbol> functionAt(std::uint64_t address) const;

  std::string path;
  Descriptor descriptor;
  bool is64 = false;
  bool isRelocatable = false;
  bool wantsExecutableStack = true;
  std::uint64_t entry = 0;
  std::uint64_t headersOffset = 0;
  std::uint64_t headerSize = 0;
  std::uint64_t headerCount = 0;
  std::string interpreter;
  std::vector<Segment> segments;  // to be loaded, by address; at least one

 private:
  void readProgramHeader(const GElf_Phdr& header);
  void readInterpreter(const GElf_Phdr& header);
  void addSegment(const Segment& segment);

  std::uint64_t size_;
  ElfReader elf_;
};

}  // namespace chaperone::ghost
