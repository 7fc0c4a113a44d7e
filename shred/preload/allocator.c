#include "allocator.h"

// Characters rather than pointers, which every start would have to relocate.
static const struct {
  char usableSize[20];
  char malloc[12];
  char free[12];
  char realloc[12];
} kSpellings[] = {
    {"malloc_usable_size", "malloc", "free", "realloc"},
    {"mi_usable_size", "mi_malloc", "mi_free", "mi_realloc"},
    {"tc_malloc_size", "tc_malloc", "tc_free", "tc_realloc"},
};

bool describeAllocator(const struct SymbolTable* table, struct Allocator* allocator) {
  for (size_t i = 0; i < sizeof kSpellings / sizeof *kSpellings; ++i) {
    struct Allocator found = {.object = table->object};
    found.usableSize = findFunction(table, kSpellings[i].usableSize);
    if (found.usableSize == NULL) {
      continue;
    }
    found.malloc = findFunction(table, kSpellings[i].malloc);
    found.free = findFunction(table, kSpellings[i].free);
    found.realloc = findFunction(table, kSpellings[i].realloc);
    if (found.malloc == NULL || found.free == NULL || found.realloc == NULL) {
      continue;
    }
    found.isGlibc = findFunction(table, "gnu_get_libc_version") != NULL;
    found.marksFreed = found.isGlibc || findFunction(table, "mcheck_pedantic") != NULL;
    if (!found.marksFreed) {
      // tcmalloc's debugging build overstates the size of an aligned block.
      if (findFunction(table, "_Z20DanglingWriteCheckerv") != NULL) {
        return false;
      }
      found.mallocx = findFunction(table, "mallocx");
      found.nallocx = findFunction(table, "nallocx");
      found.dallocx = findFunction(table, "dallocx");
      found.owns = findFunction(table, "mi_is_in_heap_region");
      found.backingHeap = findFunction(table, "mi_heap_get_backing");
      found.visitBlocks = findFunction(table, "mi_heap_visit_blocks");
    }
    *allocator = found;
    return true;
  }
  return false;
}
