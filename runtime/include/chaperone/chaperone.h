#pragma once

// All that a C++ supervisor needs.

#include <array>
#include <cerrno>
#include <csignal>

#include "chaperone/generated/sup_ifc.h"
#include "chaperone/glob.h"
#include "chaperone/plugin.h"
#include "chaperone/walk.h"
