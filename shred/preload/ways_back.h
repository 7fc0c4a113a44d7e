#pragma once

// The public functions through which a block goes back to glibc, jemalloc, tcmalloc or mimalloc.

#include "allocator.h"

enum { MostArguments = 6 };

// Each of them takes words, and callers tidy up after a call, so one type serves for all.
typedef uintptr_t (*AnyFunction)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

enum Action {
  Free,
  FreeSized,    // its second argument must fit the block's size class
  FreeIfOwned,  // the block may be another allocator's
  Resize,       // as realloc(3)
  ResizeWithFlags,
  ResizeInPlace,
  Remake,  // resizes, or allocates in the same way if it is given no block
  RemakeOrFree,
  RemakeThroughPointer,
  DestroyHeap,
};

enum Family { AnyAllocator, OtherThanGlibc, Jemalloc, Mimalloc };

struct WayBack {
  char name[40];
  uint8_t family;
  uint8_t action;
  // For the kinds of Remake, a letter for each argument: heap, block, count, size, alignment and
  // offset.
  char arguments[MostArguments + 1];
};

// Null after the last.
const struct WayBack* wayBack(size_t index);

bool appliesTo(const struct WayBack* way, const struct Allocator* allocator);

// Does what `original` would do, and leaves no copy of the block behind.
uintptr_t takeWayBack(const struct WayBack* way, struct Allocator* allocator, AnyFunction original,
                      uintptr_t* arguments);
