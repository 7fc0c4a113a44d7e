#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "chaperone/inspector.h"
#include "chaperone/rt_ifc.h"
#include "runtime/unwind/module_cache.h"

namespace chaperone {

// What one process has mapped at the addresses that a walk meets. It is valid while the hook runs.
class ModuleMap {
 public:
  // Whether a deleted or hidden file is pieced together from the process's memory. The program can
  // have changed that, so it will do only for a backtrace.
  enum class LostFiles : bool { Ignore, Rebuild };

  struct Entry : Placement {
    std::shared_ptr<Module> module;  // null unless it is the code of a file or of the vDSO

    // As the module counts it. Without one, the offset in the file.
    [[nodiscard]] std::uint64_t offsetOf(std::uint64_t address) const;
  };

  ModuleMap(ModuleCache& cache, const RtIfc& runtime, Inspector& process, LostFiles lostFiles)
      : cache_(&cache), runtime_(&runtime), process_(&process), lostFiles_(lostFiles) {}

  // Null if nothing is mapped there.
  const Entry* find(std::uint64_t address);

  bool isCode(std::uint64_t address);

  // Null if there is none. It is valid until the next call.
  const FrameRule* ruleAt(std::uint64_t address);

  // The entry must have a module.
  NameTable& namesOf(const Entry& entry);

 private:
  std::optional<Entry> recall(std::uint64_t address);
  Entry identify(Mapping mapping);
  std::optional<ModuleKey> keyOf(const Mapping& mapping, ModuleSource source);
  std::string pathOf(const Mapping& mapping, ModuleSource source);
  std::unique_ptr<ElfFile> open(const Placement& placement);

  ModuleCache* cache_;
  const RtIfc* runtime_;
  Inspector* process_;
  LostFiles lostFiles_;
  std::list<Entry> entries_;
};

}  // namespace chaperone
