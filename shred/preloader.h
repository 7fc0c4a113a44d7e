#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "chaperone/inspector.h"
#include "chaperone/supervisor.h"
#include "elf_file.h"
#include "notes.h"

namespace chaperone::shred {

// What the user has asked for.
struct Layers {
  bool heap = true;
  bool stack = true;
  bool pages = true;
  bool counts = false;
};

// Puts a library of preload/ and a runtime's switches into one process's programs.
class Preloader {
 public:
  void configure(const Layers& layers);

  // At an exec.
  void preload(RtIfc& runtime, Notes& notes);

  [[nodiscard]] bool isLoaded() const { return board_.has_value(); }

  // The program has loaded the file at this address, too late for a switch.
  void meetLibrary(RtIfc& runtime, Notes& notes, std::uint64_t address);

  // Has the library ask before it clears anything in these ranges.
  void publishLoans(RtIfc& runtime, std::span<const MemoryRange> cover);

  // What the library has cleared since the last time.
  std::uint64_t takeCount(const RtIfc& runtime);

 private:
  // Returns the obstacle, if there is one.
  std::string load(RtIfc& runtime, Inspector& process, const ProgramStart& start,
                   const std::optional<Linkage>& program);
  std::optional<Linkage> linkageOf(const std::string& path);
  std::vector<std::string> withOurLibrary(Inspector& process, std::vector<std::string> preloads,
                                          const std::string& library);

  Layers layers_;
  std::string directory_;
  Shared<FileCache<std::optional<Linkage>>> linkages_;
  bool hasSetPythonSwitch_ = false;  // for this program or one that led to it
  bool hasPhpSwitch_ = false;
  std::optional<std::uint64_t> board_;
  std::uint64_t counted_ = 0;
  std::uint32_t loanVersion_ = 0;
};

}  // namespace chaperone::shred
