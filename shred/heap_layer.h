#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/inspector.h"
#include "chaperone/supervisor.h"
#include "elf_file.h"

namespace chaperone::shred {

// Preloads the library of preload/ into one process's programs, and serves it.
class HeapLayer {
 public:
  // Adds the calls by which the library asks for us.
  void configure(Setup& setup, bool pagesAreCleared, bool counts);

  // At an exec.
  void preload(RtIfc& runtime);

  // At one of those calls. Returns the bytes cleared.
  std::uint64_t serve(RtIfc& runtime, std::uint64_t request, std::uint64_t size);

  // What the library has cleared since the last time.
  std::uint64_t takeCount(const RtIfc& runtime);

 private:
  struct TreeState {
    FileCache<std::optional<Linkage>> linkages;
    std::set<std::string> notes;
  };

  std::optional<Linkage> linkageOf(const std::string& path);
  std::vector<std::string> withOurLibrary(Inspector& process, std::vector<std::string> preloads,
                                          const std::string& library);
  void giveUp(RtIfc& runtime, std::string_view cause);

  std::string directory_;
  std::string marker_;
  Shared<TreeState> tree_;
  std::optional<Address> counter_;
  std::uint64_t counted_ = 0;
};

}  // namespace chaperone::shred
