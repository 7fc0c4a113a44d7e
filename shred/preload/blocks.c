#include "blocks.h"

#include <errno.h>
#include <string.h>

#include "supervisor_link.h"

static const size_t kWord = sizeof(size_t);
static const size_t kPage = 4096;  // or a divisor of it

// From these sizes on, a block may well have pages that were never touched.
static const size_t kLarge = (size_t)64 << 10;
static const size_t kHuge = (size_t)16 << 20;

static const size_t kChunkIsMapped = 2;
static const size_t kSmallestChunk = 4 * sizeof(size_t);

static bool isOwnMapping(const struct Allocator* allocator, const void* block) {
  return allocator->isGlibc && (chunkHeader(block) & kChunkIsMapped) != 0;
}

// glibc puts a mark in the second word of a block in its thread cache, to catch a second free.
static void learnFreedMark(struct Allocator* allocator) {
  size_t* probe = allocator->malloc(2 * kWord);
  if (probe != NULL) {
    probe[1] = 0;
    allocator->free(probe);
    // A zero would spare every block that happens to hold one.
    allocator->freedMark = probe[1] != 0 ? probe[1] : ~(uintptr_t)allocator;
    __atomic_store_n(&allocator->knowsFreedMark, true, __ATOMIC_RELEASE);
  }
}

bool isSuspect(struct Allocator* allocator, const void* block) {
  if (!allocator->marksFreed) {
    return false;
  }
  if (!__atomic_load_n(&allocator->knowsFreedMark, __ATOMIC_ACQUIRE)) {
    learnFreedMark(allocator);
  }
  return (uintptr_t)block % (2 * kWord) != 0 ||
         (allocator->isGlibc && chunkHeader(block) < kSmallestChunk) ||
         (allocator->knowsFreedMark && ((const size_t*)block)[1] == allocator->freedMark);
}

bool isLent(const void* block, size_t size) {
  return mayBeLent(block, size) && askSupervisor(ShredIsLent, block, size) != 0;
}

bool isZero(const char* bytes, size_t size) {
  return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

// Writing to an untouched page would make the kernel provide one. A long run clears fastest.
static void clearTouchedPages(char* bytes, size_t size) {
  char* run = bytes;
  while (size > 0) {
    const size_t room = kPage - ((uintptr_t)bytes % kPage);
    const size_t part = room < size ? room : size;
    if (isZero(bytes, part)) {
      memset(run, 0, (size_t)(bytes - run));
      run = bytes + part;
    }
    bytes += part;
    size -= part;
  }
  memset(run, 0, (size_t)(bytes - run));
}

// Even reading them takes long, and the supervisor can tell which exist.
static bool haveSupervisorClear(char* pages, size_t size) {
  volatile char* receipt = pages;
  *receipt = 1;
  askSupervisor(ShredClear, pages, size);
  return *receipt == 0;
}

void clearBytes(char* bytes, size_t size) {
  if (mayBeLent(bytes, size)) {
    askSupervisor(ShredClear, bytes, size);
    return;
  }
  const size_t head = -(uintptr_t)bytes % kPage;
  const size_t middle = size < kHuge ? 0 : (size - head) / kPage * kPage;
  if (middle > 0 && haveSupervisorClear(bytes + head, middle)) {
    memset(bytes, 0, head);
    size -= middle;
    memset(bytes + head + middle, 0, size - head);
  } else if (size >= kLarge) {
    clearTouchedPages(bytes, size);
  } else {
    memset(bytes, 0, size);
  }
  if (board->countsBytes) {
    __atomic_fetch_add(&board->bytesCleared, size, __ATOMIC_RELAXED);
  }
}

void clearBlock(struct Allocator* allocator, void* block) {
  if (block != NULL && !isSuspect(allocator, block) &&
      !(board->pagesAreCleared && isOwnMapping(allocator, block))) {
    clearBytes(block, allocator->usableSize(block));
  }
}

// An allocator that moves a block leaves the old one uncleared, so we move it ourselves. To keep a
// run of small growths linear, we ask for some slack, and note at its end how much is in use. The
// note is only a hint: without it, all of the slack is cleared again.
struct SizeNote {
  size_t size;
  size_t check;
};

static size_t checkOf(const char* block, size_t size) {
  return ~((uintptr_t)block * (size_t)0x9e3779b97f4a7c15U) ^ size;
}

static void noteSize(char* block, size_t capacity, size_t size) {
  const struct SizeNote note = {size, checkOf(block, size)};
  if (capacity >= kSmallestWithSlack && capacity - size >= sizeof note) {
    memcpy(block + capacity - sizeof note, &note, sizeof note);
  }
}

static size_t notedSize(const char* block, size_t capacity) {
  struct SizeNote note = {0, 0};
  if (capacity < kSmallestWithSlack) {
    return capacity;
  }
  memcpy(&note, block + capacity - sizeof note, sizeof note);
  return note.check == checkOf(block, note.size) && note.size < capacity ? note.size : capacity;
}

// Reading a huge block's untouched pages is cheaper than making the kernel provide new ones.
void copyBlock(char* into, const char* from, size_t size) {
  if (size < kHuge) {
    memcpy(into, from, size);
    return;
  }
  for (size_t done = 0; done < size; done += kPage) {
    const size_t part = size - done < kPage ? size - done : kPage;
    if (!isZero(from + done, part) || !isZero(into + done, part)) {
      memcpy(into + done, from + done, part);
    }
  }
}

static void* moveBlock(const struct Allocator* allocator, char* block, size_t capacity,
                       size_t size) {
  const size_t roomy = capacity + (capacity / 4);
  const bool wantsSlack = capacity >= kSmallestWithSlack && size > capacity && size < roomy;
  const int error = errno;
  char* moved = wantsSlack ? allocator->malloc(roomy) : NULL;
  errno = error;
  moved = moved != NULL ? moved : allocator->malloc(size);
  if (moved == NULL) {
    return size <= capacity ? block : NULL;
  }
  copyBlock(moved, block, size < capacity ? size : capacity);
  if (wantsSlack && !isOwnMapping(allocator, moved)) {
    noteSize(moved, allocator->usableSize(moved), size);
  }
  clearBytes(block, capacity);
  allocator->free(block);
  return moved;
}

void* resizeBlock(struct Allocator* allocator, void* ptr, size_t size) {
  if (ptr == NULL || isSuspect(allocator, ptr)) {
    return allocator->realloc(ptr, size);
  }
  if (size == 0) {
    clearBlock(allocator, ptr);
    return allocator->realloc(ptr, size);
  }
  char* block = ptr;
  const size_t capacity = allocator->usableSize(block);
  if (!isOwnMapping(allocator, block) && isLent(block, capacity)) {
    return allocator->realloc(block, size);
  }
  if (size > capacity) {
    // mremap(2) moves the pages themselves, and leaves no copy.
    return isOwnMapping(allocator, block) ? allocator->realloc(block, size)
                                          : moveBlock(allocator, block, capacity, size);
  }
  const size_t inUse = notedSize(block, capacity);
  if (size >= inUse) {
    if (inUse < capacity) {
      memset(block + capacity - sizeof(struct SizeNote), 0, sizeof(struct SizeNote));
      noteSize(block, capacity, size);
    }
    return block;
  }
  if (board->pagesAreCleared && isOwnMapping(allocator, block)) {
    // Only the supervisor knows which of the pages that go back are still in a pipe.
    block = allocator->realloc(block, size);
    if (block != NULL) {
      clearBytes(block + size, allocator->usableSize(block) - size);
    }
    return block;
  }
  clearBytes(block + size, capacity - size);
  if (allocator->isGlibc) {
    return allocator->realloc(block, size);  // it never moves a block to shrink it
  }
  if (size < capacity / 2) {
    return moveBlock(allocator, block, capacity, size);
  }
  noteSize(block, capacity, size);
  return block;
}
