#include "ways_back.h"

#include <errno.h>
#include <string.h>

#include "blocks.h"

// The names of operator delete are those of the Itanium C++ ABI.
#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNMENT "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

static const struct WayBack kWays[] = {
    {"free", AnyAllocator, Free, ""},
    {"cfree", AnyAllocator, Free, ""},
    {"__libc_free", AnyAllocator, Free, ""},
    {"free_sized", AnyAllocator, FreeSized, ""},
    {"free_aligned_sized", AnyAllocator, Free, ""},
    {"realloc", AnyAllocator, Resize, ""},
    {"__libc_realloc", AnyAllocator, Resize, ""},

    {"__libc_cfree", OtherThanGlibc, Free, ""},
    {"_ZdlPv", OtherThanGlibc, Free, ""},
    {"_ZdlPv" SIZE, OtherThanGlibc, Free, ""},
    {"_ZdlPv" NOTHROW, OtherThanGlibc, Free, ""},
    {"_ZdlPv" ALIGNMENT, OtherThanGlibc, Free, ""},
    {"_ZdlPv" SIZE ALIGNMENT, OtherThanGlibc, Free, ""},
    {"_ZdlPv" ALIGNMENT NOTHROW, OtherThanGlibc, Free, ""},
    {"_ZdaPv", OtherThanGlibc, Free, ""},
    {"_ZdaPv" SIZE, OtherThanGlibc, Free, ""},
    {"_ZdaPv" NOTHROW, OtherThanGlibc, Free, ""},
    {"_ZdaPv" ALIGNMENT, OtherThanGlibc, Free, ""},
    {"_ZdaPv" SIZE ALIGNMENT, OtherThanGlibc, Free, ""},
    {"_ZdaPv" ALIGNMENT NOTHROW, OtherThanGlibc, Free, ""},

    {"tc_free", OtherThanGlibc, Free, ""},
    {"tc_cfree", OtherThanGlibc, Free, ""},
    {"tc_free_sized", OtherThanGlibc, FreeSized, ""},
    {"tc_realloc", OtherThanGlibc, Resize, ""},
    {"tc_delete", OtherThanGlibc, Free, ""},
    {"tc_delete_sized", OtherThanGlibc, Free, ""},
    {"tc_delete_nothrow", OtherThanGlibc, Free, ""},
    {"tc_delete_aligned", OtherThanGlibc, Free, ""},
    {"tc_delete_sized_aligned", OtherThanGlibc, Free, ""},
    {"tc_delete_aligned_nothrow", OtherThanGlibc, Free, ""},
    {"tc_deletearray", OtherThanGlibc, Free, ""},
    {"tc_deletearray_sized", OtherThanGlibc, Free, ""},
    {"tc_deletearray_nothrow", OtherThanGlibc, Free, ""},
    {"tc_deletearray_aligned", OtherThanGlibc, Free, ""},
    {"tc_deletearray_sized_aligned", OtherThanGlibc, Free, ""},
    {"tc_deletearray_aligned_nothrow", OtherThanGlibc, Free, ""},

    {"dallocx", Jemalloc, Free, ""},
    {"sdallocx", Jemalloc, FreeSized, ""},
    {"rallocx", Jemalloc, ResizeWithFlags, ""},
    {"xallocx", Jemalloc, ResizeInPlace, ""},

    {"vfree", Mimalloc, Free, ""},
    {"mi_free", Mimalloc, Free, ""},
    {"mi_free_size", Mimalloc, Free, ""},
    {"mi_free_aligned", Mimalloc, Free, ""},
    {"mi_free_size_aligned", Mimalloc, Free, ""},
    {"mi_cfree", Mimalloc, FreeIfOwned, ""},
    {"mi_heap_destroy", Mimalloc, DestroyHeap, ""},
    {"reallocf", Mimalloc, RemakeOrFree, "bs"},
    {"reallocarray", Mimalloc, Remake, "bcs"},
    {"reallocarr", Mimalloc, RemakeThroughPointer, "bcs"},
    {"mi_realloc", Mimalloc, Remake, "bs"},
    {"mi_reallocn", Mimalloc, Remake, "bcs"},
    {"mi_reallocf", Mimalloc, RemakeOrFree, "bs"},
    {"mi_reallocarray", Mimalloc, Remake, "bcs"},
    {"mi_reallocarr", Mimalloc, RemakeThroughPointer, "bcs"},
    {"mi_realloc_aligned", Mimalloc, Remake, "bsa"},
    {"mi_realloc_aligned_at", Mimalloc, Remake, "bsao"},
    {"mi_rezalloc", Mimalloc, Remake, "bs"},
    {"mi_rezalloc_aligned", Mimalloc, Remake, "bsa"},
    {"mi_rezalloc_aligned_at", Mimalloc, Remake, "bsao"},
    {"mi_recalloc", Mimalloc, Remake, "bcs"},
    {"mi_recalloc_aligned", Mimalloc, Remake, "bcsa"},
    {"mi_recalloc_aligned_at", Mimalloc, Remake, "bcsao"},
    {"mi_aligned_recalloc", Mimalloc, Remake, "bcsa"},
    {"mi_aligned_offset_recalloc", Mimalloc, Remake, "bcsao"},
    {"mi_new_realloc", Mimalloc, Remake, "bs"},
    {"mi_new_reallocn", Mimalloc, Remake, "bcs"},
    {"mi_heap_realloc", Mimalloc, Remake, "hbs"},
    {"mi_heap_reallocn", Mimalloc, Remake, "hbcs"},
    {"mi_heap_reallocf", Mimalloc, RemakeOrFree, "hbs"},
    {"mi_heap_realloc_aligned", Mimalloc, Remake, "hbsa"},
    {"mi_heap_realloc_aligned_at", Mimalloc, Remake, "hbsao"},
    {"mi_heap_rezalloc", Mimalloc, Remake, "hbs"},
    {"mi_heap_rezalloc_aligned", Mimalloc, Remake, "hbsa"},
    {"mi_heap_rezalloc_aligned_at", Mimalloc, Remake, "hbsao"},
    {"mi_heap_recalloc", Mimalloc, Remake, "hbcs"},
    {"mi_heap_recalloc_aligned", Mimalloc, Remake, "hbcsa"},
    {"mi_heap_recalloc_aligned_at", Mimalloc, Remake, "hbcsao"},
};

const struct WayBack* wayBack(size_t index) {
  return index < sizeof kWays / sizeof *kWays ? &kWays[index] : NULL;
}

bool appliesTo(const struct WayBack* way, const struct Allocator* allocator) {
  switch (way->family) {
    case OtherThanGlibc:
      return !allocator->marksFreed;
    case Jemalloc:
      return allocator->mallocx != NULL && allocator->nallocx != NULL && allocator->dallocx != NULL;
    case Mimalloc:
      return allocator->owns != NULL && allocator->backingHeap != NULL &&
             allocator->visitBlocks != NULL;
    default:
      return true;
  }
}

static uintptr_t call(AnyFunction function, const uintptr_t* words) {
  return function(words[0], words[1], words[2], words[3], words[4], words[5]);
}

static size_t least(size_t one, size_t other) { return one < other ? one : other; }

// A block that grows byte by byte has a clean end, which must not be cleared anew each time.
static void clearEnd(char* end, size_t size) {
  if (size > 0 && !isZero(end, least(size, 512))) {
    clearBytes(end, size);
  }
}

// rallocx(block, size, flags). The flags' lowest six bits are the logarithm of an alignment.
static uintptr_t resizeWithFlags(struct Allocator* allocator, AnyFunction original,
                                 const uintptr_t* words) {
  char* block = (char*)words[0];
  const size_t size = words[1];
  const int flags = (int)words[2];
  const size_t capacity = allocator->usableSize(block);
  if (isLent(block, capacity)) {
    return call(original, words);
  }
  const uint64_t alignment = (uint64_t)1 << (flags & 63);
  if (allocator->nallocx(size, flags) == capacity && (words[0] & (alignment - 1)) == 0) {
    return words[0];  // all of a size class is the program's to use
  }
  char* moved = allocator->mallocx(size, flags);
  if (moved != NULL) {
    copyBlock(moved, block, least(allocator->usableSize(moved), capacity));
    clearBytes(block, capacity);
    allocator->dallocx(block, flags & ~63);
  }
  return (uintptr_t)moved;
}

// xallocx(block, size, extra, flags) returns the new size. Once it has cut off an end, another
// thread may have that, so we clear it first, and put back what was not cut off after all.
static uintptr_t resizeInPlace(struct Allocator* allocator, AnyFunction original,
                               const uintptr_t* words) {
  char* block = (char*)words[0];
  const size_t capacity = allocator->usableSize(block);
  size_t most = 0;
  const size_t kept = __builtin_add_overflow(words[1], words[2], &most) || most >= capacity
                          ? capacity
                          : allocator->nallocx(most, 0);
  char* saved = kept < capacity ? allocator->malloc(capacity - kept) : NULL;
  if (saved == NULL) {
    return call(original, words);
  }
  copyBlock(saved, block + kept, capacity - kept);
  clearBytes(block + kept, capacity - kept);
  const size_t size = call(original, words);
  if (size > kept) {
    copyBlock(block + kept, saved, least(size, capacity) - kept);
  }
  clearBytes(saved, capacity - kept);
  allocator->free(saved);
  return size;
}

static uintptr_t argumentOf(const struct WayBack* way, const uintptr_t* words, char letter,
                            uintptr_t otherwise) {
  const char* place = strchr(way->arguments, letter);
  return place != NULL ? words[place - way->arguments] : otherwise;
}

static uintptr_t remake(const struct WayBack* way, struct Allocator* allocator,
                        AnyFunction original, uintptr_t* words) {
  const bool isThroughPointer = way->action == RemakeThroughPointer;
  uintptr_t* argument = &words[strchr(way->arguments, 'b') - way->arguments];
  char** holder = isThroughPointer ? (char**)*argument : NULL;
  char* block = holder != NULL ? *holder : (char*)*argument;
  const size_t capacity = block != NULL ? allocator->usableSize(block) : 0;
  if (block == NULL || isLent(block, capacity)) {
    return call(original, words);
  }
  size_t size = 0;
  const uintptr_t alignment = argumentOf(way, words, 'a', 1);
  if (!__builtin_mul_overflow(argumentOf(way, words, 'c', 1), argumentOf(way, words, 's', 0),
                              &size) &&
      size <= capacity && size >= capacity - (capacity / 4) &&
      (((uintptr_t)block + argumentOf(way, words, 'o', 0)) & (alignment - 1)) == 0) {
    clearEnd(block + size, capacity - size);
    return isThroughPointer ? 0 : (uintptr_t)block;
  }
  char* moved = NULL;
  *argument = isThroughPointer ? (uintptr_t)&moved : 0;
  const uintptr_t result = call(original, words);
  moved = isThroughPointer ? moved : (char*)result;
  if (moved != NULL) {
    copyBlock(moved, block, least(size, capacity));
  }
  if (moved != NULL && holder != NULL) {
    *holder = moved;
  }
  if (moved != NULL || way->action == RemakeOrFree) {
    const int error = errno;
    clearBytes(block, capacity);
    allocator->free(block);
    errno = error;
  }
  return result;
}

static bool clearVisited(const void* heap, const void* area, void* block, size_t size,
                         void* argument) {
  (void)heap;
  (void)area;
  (void)argument;
  if (block != NULL) {
    clearBytes(block, size);
  }
  return true;
}

uintptr_t takeWayBack(const struct WayBack* way, struct Allocator* allocator, AnyFunction original,
                      uintptr_t* arguments) {
  void* first = (void*)arguments[0];
  switch (way->action) {
    case Free:
      clearBlock(allocator, first);
      break;
    case FreeSized:
      // Our realloc(3) may have left it in a larger class than the program knows of.
      arguments[1] = first != NULL ? allocator->usableSize(first) : arguments[1];
      clearBlock(allocator, first);
      break;
    case FreeIfOwned:
      clearBlock(allocator, allocator->owns(first) ? first : NULL);
      break;
    case Resize:
      return (uintptr_t)resizeBlock(allocator, first, arguments[1]);
    case ResizeWithFlags:
      return resizeWithFlags(allocator, original, arguments);
    case ResizeInPlace:
      return resizeInPlace(allocator, original, arguments);
    case DestroyHeap:
      // A thread's first heap cannot be destroyed, and its blocks live on.
      if (first != NULL && first != allocator->backingHeap()) {
        allocator->visitBlocks(first, true, clearVisited, NULL);
      }
      break;
    default:
      return remake(way, allocator, original, arguments);
  }
  return call(original, arguments);
}
