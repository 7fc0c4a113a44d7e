#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runtime/unwind/elf_file.h"

// Finds separate debug files on this machine, by the rules of GDB's manual. libdw's own search may
// ask a debuginfod server, maps what it finds, and waits at a FIFO.

namespace chaperone {

// Turns one of the process's paths into one that we can open.
using Reach = std::function<std::string(const std::string& path)>;

// An open file of at most ElfFile::kMostBytes, with the process's path for it.
struct NamedElf {
  std::unique_ptr<ElfFile> file;  // null if there is none
  std::string path;
};

// By its build ID, or else by .gnu_debuglink.
NamedElf findDebugFile(const NamedElf& module, const Reach& reach);

// The part that dwz(1) has moved out of several debug files, and named in .gnu_debugaltlink.
NamedElf findSupplement(const NamedElf& debugFile, const std::string& link,
                        std::string_view buildId, const Reach& reach);

}  // namespace chaperone
