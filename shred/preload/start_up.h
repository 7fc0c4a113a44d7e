#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

// The program's own allocator, which comes after us in the search order, and our orders.
struct Setting {
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*realloc)(void*, size_t);
  size_t (*usableSize)(void*);  // null if the allocator has none of its own
  bool isGlibc;
  bool pagesAreCleared;
  uint64_t* counter;  // null unless statistics are wanted
};

// Null only while the dynamic loader frees something in the middle of our own look-ups.
const struct Setting* findSetting(void);

bool isPartOfAllocator(const void* function);

void askSupervisor(uintptr_t request, size_t size);
