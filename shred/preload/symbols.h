#pragma once

// The dynamic symbols of loaded objects. Unlike dlsym(3), these functions allocate nothing, leave
// dlerror(3) alone, and see old versions, which are all that libc_malloc_debug has.

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct SymbolTable {
  const struct link_map* object;
  ElfW(Sym) * symbols;
  const char* names;
  const uint32_t* gnuHash;
  const Elf_Symndx* oldHash;
};

struct SymbolTable symbolsOf(const struct link_map* object);

// The value of an entry of the dynamic section, as a number or as an address; 0 if there is none.
uintptr_t dynamicValue(const struct link_map* object, ElfW(Sxword) tag);
void* dynamicAddress(const struct link_map* object, ElfW(Sxword) tag);

// The definitions of a function, one for each version. Start with a null `previous`.
ElfW(Sym) * nextDefinition(const struct SymbolTable* table, const char* name, ElfW(Sym) * previous);
void* addressOf(const struct SymbolTable* table, const ElfW(Sym) * symbol);

// Null if the object does not define it.
void* findFunction(const struct SymbolTable* table, const char* name);

// The first object behind ours in the search order that defines a function, and that function.
const struct link_map* findNextDefiner(const char* name);
void* findNextFunction(const char* name);
