#pragma once

// Clearing and resizing the blocks of any allocator.

#include "allocator.h"

// glibc keeps a chunk's size and three flags in the word before the block.
static inline size_t chunkHeader(const void* block) {
  return *(const size_t*)((uintptr_t)block - sizeof(size_t));
}

// Smaller blocks get no slack when they grow.
static const size_t kSmallestWithSlack = 512;

// A block that glibc will complain about must reach it as it is.
bool isSuspect(struct Allocator* allocator, const void* block);

// Whether the kernel may still read a part of it. Such a block must not move by our doing.
bool isLent(const void* block, size_t size);

bool isZero(const char* bytes, size_t size);

// Spares what is lent.
void clearBytes(char* bytes, size_t size);

// Clears a block that is about to go back to the allocator. It may be null.
void clearBlock(struct Allocator* allocator, void* block);

void copyBlock(char* into, const char* from, size_t size);

// realloc(3), leaving no copy behind.
void* resizeBlock(struct Allocator* allocator, void* ptr, size_t size);
