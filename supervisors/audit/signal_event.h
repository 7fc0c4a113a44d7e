#pragma once

#include "chaperone/supervisor.h"

namespace audit {

chaperone::Event eventFor(const chaperone::Signal& signal);

// Whether the program itself has probably gone wrong.
bool isCrash(const chaperone::Signal& signal);

}  // namespace audit
