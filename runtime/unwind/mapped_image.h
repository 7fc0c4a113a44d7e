#pragma once

#include <string>

#include "chaperone/inspector.h"
#include "chaperone/rt_ifc.h"

namespace chaperone {

// The ELF file of which `part` is mapped, as far as the process has it in read-only memory. That is
// all that is left of a library once an upgrade has replaced it. Empty if there is no such file.
std::string readMappedImage(const RtIfc& runtime, Inspector& process, const Mapping& part);

}  // namespace chaperone
