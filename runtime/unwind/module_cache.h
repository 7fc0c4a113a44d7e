#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "chaperone/inspector.h"
#include "runtime/unwind/frame_table.h"
#include "runtime/unwind/name_table.h"

namespace chaperone {

// What has been read of one program or library.
struct Module {
  FrameTable frames;
  std::unique_ptr<NameTable> names;  // null until they are needed
  std::uint64_t lastUse = 0;
};

// How we get at the contents of a mapping.
enum class ModuleSource : std::uint8_t { OurPath, TheirPath, Executable, Memory };

struct ModuleKey {
  FileVersion version;
  std::string start;  // the mapping's first bytes, where no file can be asked for its version

  auto operator<=>(const ModuleKey&) const = default;
};

// A mapping of code, and what was behind it when we looked.
struct Placement {
  Mapping mapping;
  ModuleSource source = ModuleSource::Memory;
  ModuleKey key;
};

// What is kept from one hook to the next: the modules used lately, and where processes had them.
class ModuleCache {
 public:
  // Null if it is not here.
  std::shared_ptr<Module> find(const ModuleKey& key);
  std::shared_ptr<Module> add(const ModuleKey& key, std::unique_ptr<ElfFile> file);

  // Drops the modules that have been unused for longest, until the rest is within bounds.
  void trim();

  // Only a hint, since the process may have changed in any way. Null if there is none.
  [[nodiscard]] const Placement* recall(int pid, std::uint64_t address) const;
  void remember(int pid, const Placement& placement);

 private:
  std::map<ModuleKey, std::shared_ptr<Module>> modules_;
  std::uint64_t uses_ = 0;
  std::map<std::pair<int, std::uint64_t>, Placement> placements_;  // by process and end
};

}  // namespace chaperone
