#include "symbols.h"

#include <string.h>
#include <sys/auxv.h>

uintptr_t dynamicValue(const struct link_map* object, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) {
      return entry->d_un.d_val;
    }
  }
  return 0;
}

// The loader relocates these entries only where it can write them, so not in the vDSO.
void* dynamicAddress(const struct link_map* object, ElfW(Sxword) tag) {
  const uintptr_t value = dynamicValue(object, tag);
  const uintptr_t section = (uintptr_t)object->l_ld;
  const uintptr_t moved = value + object->l_addr;
  const uintptr_t distance = value < section ? section - value : value - section;
  const uintptr_t distanceIfMoved = moved < section ? section - moved : moved - section;
  return (void*)(value != 0 && distanceIfMoved < distance ? moved : value);
}

struct SymbolTable symbolsOf(const struct link_map* object) {
  struct SymbolTable table = {object, dynamicAddress(object, DT_SYMTAB),
                              dynamicAddress(object, DT_STRTAB),
                              dynamicAddress(object, DT_GNU_HASH), NULL};
  if (table.gnuHash == NULL) {
    table.oldHash = dynamicAddress(object, DT_HASH);
  }
  return table;
}

// In a program that is not position-independent, an import may have a value too.
static bool defines(const struct SymbolTable* table, size_t index, const char* name) {
  const ElfW(Sym)* symbol = &table->symbols[index];
  const unsigned type = ELF32_ST_TYPE(symbol->st_info);
  return symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC) &&
         strcmp(table->names + symbol->st_name, name) == 0;
}

// The table has four numbers, a Bloom filter, the buckets, and a hash for each sorted symbol, whose
// lowest bit ends a bucket.
static size_t searchGnuHash(const struct SymbolTable* table, const char* name, size_t previous) {
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) {
    hash = (hash * 33) + (unsigned char)*letter;
  }
  const uint32_t bucketCount = table->gnuHash[0];
  const uint32_t firstSorted = table->gnuHash[1];
  const uint32_t* buckets =
      (const uint32_t*)((const uintptr_t*)&table->gnuHash[4] + table->gnuHash[2]);
  for (size_t index = bucketCount != 0 ? buckets[hash % bucketCount] : 0; index != 0; ++index) {
    const uint32_t entry = buckets[bucketCount + index - firstSorted];
    if (index > previous && (entry | 1) == (hash | 1) && defines(table, index, name)) {
      return index;
    }
    if ((entry & 1) != 0) {
      break;
    }
  }
  return 0;
}

// The older table is rare enough that we take only the number of symbols from it.
static size_t searchAll(const struct SymbolTable* table, const char* name, size_t previous) {
  for (size_t index = previous + 1; table->oldHash != NULL && index < table->oldHash[1]; ++index) {
    if (defines(table, index, name)) {
      return index;
    }
  }
  return 0;
}

ElfW(Sym) *
    nextDefinition(const struct SymbolTable* table, const char* name, ElfW(Sym) * previous) {
  const size_t after = previous != NULL ? (size_t)(previous - table->symbols) : 0;
  const size_t index =
      table->gnuHash != NULL ? searchGnuHash(table, name, after) : searchAll(table, name, after);
  return index != 0 ? &table->symbols[index] : NULL;
}

void* addressOf(const struct SymbolTable* table, const ElfW(Sym) * symbol) {
  const uintptr_t address = table->object->l_addr + symbol->st_value;
  return ELF32_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
             ? ((void* (*)(unsigned long, void*))address)(getauxval(AT_HWCAP), NULL)
             : (void*)address;
}

void* findFunction(const struct SymbolTable* table, const char* name) {
  const ElfW(Sym)* symbol = nextDefinition(table, name, NULL);
  return symbol != NULL ? addressOf(table, symbol) : NULL;
}

const struct link_map* findNextDefiner(const char* name) {
  bool isBehindUs = false;
  for (const struct link_map* object = _r_debug.r_map; object != NULL; object = object->l_next) {
    if (isBehindUs) {
      const struct SymbolTable table = symbolsOf(object);
      if (nextDefinition(&table, name, NULL) != NULL) {
        return object;
      }
    }
    isBehindUs |= object->l_ld == _DYNAMIC;
  }
  return NULL;
}

void* findNextFunction(const char* name) {
  const struct link_map* object = findNextDefiner(name);
  if (object == NULL) {
    return NULL;
  }
  const struct SymbolTable table = symbolsOf(object);
  return findFunction(&table, name);
}
