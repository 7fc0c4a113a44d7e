// free(3) and realloc(3), over the program's own allocator.

#include "clear_on_free.h"

#include <stdlib.h>
#include <string.h>

#include "blocks.h"
#include "rebinding.h"
#include "redirection.h"
#include "supervisor_link.h"

static const size_t kChunkFlags = 7;
static const size_t kLargestSmallChunk = 2048;

// The one that comes after us in the search order. `usableSize` is null if it has none of its own.
static struct Allocator next;

// glibc's free(), once nothing but clearing is left to do.
static void (*quickFree)(void*);

static bool hasNamespaces;
static PER_THREAD unsigned looksLeft;

// The dynamic loader may free something before any initializer has run.
static void findNextAllocator(void) {
  if (next.free == NULL) {
    const struct SymbolTable table = symbolsOf(findNextDefiner("free"));
    if (!describeAllocator(&table, &next) || next.free != findFunction(&table, "free") ||
        findNextDefiner("malloc") != table.object) {
      next = (struct Allocator){.free = findFunction(&table, "free"),
                                .realloc = findNextFunction("realloc")};
    }
  }
}

__attribute__((noinline)) static void freeCarefully(void* block) {
  findNextAllocator();
  if (looksLeft > 0) {
    // Looking may free something too.
    const unsigned rest = looksLeft - 1;
    looksLeft = 0;
    looksLeft = redirectAllocators(NULL, 0) != NoneFound ? 0 : rest;
  }
  if (next.usableSize != NULL) {
    clearBlock(&next, block);
  }
  if (next.isGlibc && next.knowsFreedMark && !board->countsBytes && !hasNamespaces &&
      quickFree == NULL) {
    __atomic_store_n(&quickFree, next.free, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&hasNamespaces, __ATOMIC_SEQ_CST)) {
      __atomic_store_n(&quickFree, NULL, __ATOMIC_SEQ_CST);
    }
  }
  next.free(block);
}

__attribute__((noinline)) static void freeSmall(void* block, size_t size) {
  memset(block, 0, size);
  next.free(block);
}

// Most blocks are tiny, and of mixed sizes: overlapping stores need no branch to mispredict.
static void clearTiny(char* block, size_t size) {
  const size_t last = size - 16;
  memset(block + last, 0, 16);
  memset(block + (last < 48 ? last : 48), 0, 16);
  memset(block + (last < 32 ? last : 32), 0, 16);
  memset(block + (last < 16 ? last : 16), 0, 16);
  memset(block, 0, 16);
}

static size_t capacityOf(const void* block) {
  return (chunkHeader(block) & ~kChunkFlags) - sizeof(size_t);
}

static void clearAndFree(void* ptr) {
  void (*const quick)(void*) = __atomic_load_n(&quickFree, __ATOMIC_ACQUIRE);
  if (quick == NULL || hasEverLent()) {
    freeCarefully(ptr);
    return;
  }
  if (ptr == NULL) {
    return;
  }
  const size_t size = capacityOf(ptr);
  const bool isFreed = ((const size_t*)ptr)[1] == next.freedMark;
  if (size - 16 <= 64 && !isFreed) {
    clearTiny(ptr, size);
    quick(ptr);
  } else if (size < kLargestSmallChunk && !isFreed) {
    freeSmall(ptr, size);
  } else {
    freeCarefully(ptr);
  }
}

__attribute__((noinline)) static void* reallocCarefully(void* ptr, size_t size) {
  findNextAllocator();
  return next.usableSize != NULL ? resizeBlock(&next, ptr, size) : next.realloc(ptr, size);
}

// Most calls grow a small block of glibc's.
static void* clearAndRealloc(void* ptr, size_t size) {
  if (ptr == NULL || __atomic_load_n(&quickFree, __ATOMIC_ACQUIRE) == NULL || hasEverLent()) {
    return reallocCarefully(ptr, size);
  }
  const size_t capacity = capacityOf(ptr);
  if (capacity >= kSmallestWithSlack || size <= capacity || isSuspect(&next, ptr)) {
    return reallocCarefully(ptr, size);
  }
  void* moved = next.malloc(size);
  if (moved != NULL) {
    memcpy(moved, ptr, capacity);
    freeSmall(ptr, capacity);
  }
  return moved;
}

EXPORTED void free(void* ptr) __attribute__((alias("clearAndFree")));
EXPORTED void* realloc(void* ptr, size_t size) __attribute__((alias("clearAndRealloc")));

void startClearing(void) {
  findNextAllocator();
  if (next.usableSize == NULL) {
    askSupervisor(ShredUnmeasurable, NULL, 0);
  }
  // A function keeps one address, however it is looked up.
  const struct Rebinding ours[] = {{"free", next.free, clearAndFree},
                                   {"realloc", next.realloc, clearAndRealloc}};
  redirectAllocators(ours, sizeof ours / sizeof *ours);
}

// The loader frees a list through us when it has relocated the new objects, before it runs their
// initializers. So we look at each of this thread's next frees.
void expectNamespace(void) {
  looksLeft = 1024;
  __atomic_store_n(&hasNamespaces, true, __ATOMIC_SEQ_CST);
  __atomic_store_n(&quickFree, NULL, __ATOMIC_SEQ_CST);
}
