#pragma once

// A preload takes over a function only for those who search the global scope. Changing the symbol
// where it is defined takes it over for all: dlsym(3) with a handle, RTLD_DEEPBIND, dlmopen(3).

#include "symbols.h"

struct Rebinding {
  const char* name;
  void* original;
  void* replacement;
};

// The loaded object that an address is in. Null too while that is still being relocated.
const struct link_map* objectAt(const void* address);

// Changes an object's definitions, and the references to them that its namespace has bound already.
// False if some could not be written.
bool rebind(const struct SymbolTable* definer, const struct Rebinding* changes, size_t count);
