#pragma once

#include "symbols.h"

typedef bool (*BlockVisitor)(const void* heap, const void* area, void* block, size_t size,
                             void* argument);

// One loaded object's own functions, as they were before any was redirected.
struct Allocator {
  const struct link_map* object;
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*realloc)(void*, size_t);
  size_t (*usableSize)(void*);

  bool isGlibc;     // so a block has its header
  bool marksFreed;  // as glibc does, and libc_malloc_debug on top of it
  bool knowsFreedMark;
  size_t freedMark;

  // jemalloc
  void* (*mallocx)(size_t, int);
  size_t (*nallocx)(size_t, int);
  void (*dallocx)(void*, int);

  // mimalloc
  bool (*owns)(const void*);
  void* (*backingHeap)(void);
  bool (*visitBlocks)(const void*, bool, BlockVisitor, void*);
};

// False unless the object has all of the four common functions. The C library's
// malloc_usable_size(3) would misread the blocks of another allocator.
bool describeAllocator(const struct SymbolTable* table, struct Allocator* allocator);
