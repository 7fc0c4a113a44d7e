#pragma once

#include <string>
#include <vector>

#include "chaperone/descriptor.h"
#include "chaperone/inspector.h"

namespace chaperone {

struct ImageRegion {
  MemoryRange range;  // in the process; empty for a core file's notes
  std::string name;
  std::vector<MemoryRange> parts;  // of MemoryImage::file, that hold its contents
};

// The memory of a process that we do not supervise, living or dead.
struct MemoryImage {
  Descriptor file;
  std::vector<ImageRegion> regions;
};

// Both throw Error. The process is neither stopped nor made to touch private pages.
MemoryImage openProcessImage(int pid);
MemoryImage openCoreImage(const std::string& path);

}  // namespace chaperone
