#pragma once

// GCC's headers include nothing that they need, and forbid names that the standard ones use.
// clang-format off
#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include <gcc-plugin.h>
#include <backend.h>
#include <target.h>
#include <rtl.h>
#include <tree.h>
#include <gimple.h>
#include <memmodel.h>
#include <tm_p.h>
#include <ssa.h>
#include <regs.h>
#include <emit-rtl.h>
#include <function-abi.h>
#include <df.h>
#include <context.h>
#include <tree-pass.h>
#include <fold-const.h>
#include <gimple-iterator.h>
#include <gimple-fold.h>
#include <gimplify.h>
#include <calls.h>
#include <attribs.h>
#include <tree-cfg.h>
#include <tree-into-ssa.h>
#include <diagnostic-core.h>
// clang-format on
