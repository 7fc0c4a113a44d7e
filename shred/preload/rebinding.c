#include "rebinding.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#if __SIZEOF_POINTER__ == 8
#define SYMBOL_OF ELF64_R_SYM
#else
#define SYMBOL_OF ELF32_R_SYM
#endif

struct Changes {
  const struct Rebinding* list;
  size_t count;
  uintptr_t lowest;  // of the originals
  uintptr_t highest;
};

const struct link_map* objectAt(const void* address) {
  struct dl_find_object found;
  return _dl_find_object((void*)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

static const ElfW(Phdr) * segmentsOf(const struct link_map* object, size_t* count) {
  if (object == _r_debug.r_map) {
    *count = getauxval(AT_PHNUM);
    return (const ElfW(Phdr)*)getauxval(AT_PHDR);
  }
  struct dl_find_object found;
  if (_dl_find_object(object->l_ld, &found) != 0 ||
      memcmp(found.dlfo_map_start, ELFMAG, SELFMAG) != 0) {
    *count = 0;
    return NULL;
  }
  const ElfW(Ehdr)* header = found.dlfo_map_start;
  *count = header->e_phnum;
  return (const ElfW(Phdr)*)((const char*)header + header->e_phoff);
}

// As the loader has left it; PROT_NONE if we cannot tell.
static int protectionAt(const struct link_map* object, uintptr_t address) {
  const uintptr_t pageMask = -getauxval(AT_PAGESZ);
  size_t count = 0;
  const ElfW(Phdr)* segments = segmentsOf(object, &count);
  int protection = PROT_NONE;
  for (size_t i = 0; i < count; ++i) {
    const ElfW(Phdr)* segment = &segments[i];
    const uintptr_t begin = object->l_addr + segment->p_vaddr;
    const uintptr_t end = begin + segment->p_memsz;
    if (segment->p_type == PT_GNU_RELRO && address >= (begin & pageMask) &&
        address < (end & pageMask)) {
      return PROT_READ;
    }
    if (segment->p_type == PT_LOAD && address >= begin && address < end) {
      protection = PROT_READ | ((segment->p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                   ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    }
  }
  return protection;
}

static bool protect(uintptr_t begin, uintptr_t end, int protection) {
  begin &= -getauxval(AT_PAGESZ);
  return mprotect((void*)begin, end - begin, protection) == 0;
}

static bool writeWord(const struct link_map* object, uintptr_t address, void* value) {
  const int protection = protectionAt(object, address);
  const bool isWritable = (protection & PROT_WRITE) != 0;
  const uintptr_t end = address + sizeof value;
  if (protection == PROT_NONE || (!isWritable && !protect(address, end, protection | PROT_WRITE))) {
    return false;
  }
  __atomic_store_n((void**)address, value, __ATOMIC_RELEASE);
  return isWritable || protect(address, end, protection);
}

static bool changeDefinitions(const struct SymbolTable* table, const struct Changes* changes) {
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;
  for (size_t i = 0; i < changes->count; ++i) {
    for (ElfW(Sym)* symbol = NULL;
         (symbol = nextDefinition(table, changes->list[i].name, symbol)) != NULL;) {
      begin = (uintptr_t)symbol < begin ? (uintptr_t)symbol : begin;
      end = (uintptr_t)(symbol + 1) > end ? (uintptr_t)(symbol + 1) : end;
    }
  }
  const int protection = protectionAt(table->object, begin);
  if (protection == PROT_NONE || !protect(begin, end, protection | PROT_WRITE)) {
    return false;
  }
  for (size_t i = 0; i < changes->count; ++i) {
    const struct Rebinding* change = &changes->list[i];
    for (ElfW(Sym)* symbol = NULL;
         (symbol = nextDefinition(table, change->name, symbol)) != NULL;) {
      if (addressOf(table, symbol) == change->original) {
        symbol->st_info = ELF32_ST_INFO(ELF32_ST_BIND(symbol->st_info), STT_FUNC);
        __atomic_store_n(&symbol->st_value, (uintptr_t)change->replacement - table->object->l_addr,
                         __ATOMIC_RELEASE);
      }
    }
  }
  return protect(begin, end, protection);
}

// Whatever its type, a relocation that has put the function's address in a word is a reference.
static bool changeReference(const struct SymbolTable* user, const ElfW(Rel) * relocation,
                            const struct Changes* changes) {
  const size_t index = SYMBOL_OF(relocation->r_info);
  const uintptr_t place = user->object->l_addr + relocation->r_offset;
  if (index == 0 || place % sizeof(void*) != 0) {
    return true;
  }
  const uintptr_t bound = *(const uintptr_t*)place;
  if (bound < changes->lowest || bound > changes->highest) {
    return true;
  }
  for (size_t i = 0; i < changes->count; ++i) {
    const struct Rebinding* change = &changes->list[i];
    if (bound == (uintptr_t)change->original &&
        strcmp(user->names + user->symbols[index].st_name, change->name) == 0) {
      return writeWord(user->object, place, change->replacement);
    }
  }
  return true;
}

static bool changeReferences(const struct link_map* object, const struct Changes* changes) {
  const bool callsHaveAddends = dynamicValue(object, DT_PLTREL) == DT_RELA;
  // Those that need no symbol come first, and are counted.
  const struct {
    const char* start;
    size_t size;
    size_t step;
    size_t relative;
  } tables[] = {
      {dynamicAddress(object, DT_RELA), dynamicValue(object, DT_RELASZ), sizeof(ElfW(Rela)),
       dynamicValue(object, DT_RELACOUNT)},
      {dynamicAddress(object, DT_REL), dynamicValue(object, DT_RELSZ), sizeof(ElfW(Rel)),
       dynamicValue(object, DT_RELCOUNT)},
      {dynamicAddress(object, DT_JMPREL), dynamicValue(object, DT_PLTRELSZ),
       callsHaveAddends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel)), 0},
  };
  const struct SymbolTable user = symbolsOf(object);
  bool isComplete = true;
  for (size_t i = 0; i < sizeof tables / sizeof *tables; ++i) {
    for (size_t at = tables[i].relative * tables[i].step; at < tables[i].size;
         at += tables[i].step) {
      isComplete &= changeReference(&user, (const ElfW(Rel)*)(tables[i].start + at), changes);
    }
  }
  return isComplete;
}

bool rebind(const struct SymbolTable* definer, const struct Rebinding* changes, size_t count) {
  struct Changes all = {changes, count, UINTPTR_MAX, 0};
  for (size_t i = 0; i < count; ++i) {
    const uintptr_t original = (uintptr_t)changes[i].original;
    all.lowest = original < all.lowest ? original : all.lowest;
    all.highest = original > all.highest ? original : all.highest;
  }
  if (!changeDefinitions(definer, &all)) {
    return false;
  }
  bool isComplete = true;
  const struct link_map* object = definer->object;
  while (object->l_prev != NULL) {
    object = object->l_prev;
  }
  for (; object != NULL; object = object->l_next) {
    if (objectAt(object->l_ld) == object) {
      isComplete &= changeReferences(object, &all);
    }
  }
  return isComplete;
}
