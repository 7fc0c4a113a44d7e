#pragma once

#include "runtime/catalog.h"

namespace chaperone {

// The supervisors that were built or installed with this program, seen from the working directory.
Catalog openCatalog();

}  // namespace chaperone
