// free(3) and realloc(3), over the program's own allocator.

#include "clear_on_free.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "protocol.h"
#include "start_up.h"

static const size_t kWord = sizeof(size_t);
static const size_t kPage = 4096;  // or a divisor of it

// From these sizes on, a block may well have pages that were never touched.
static const size_t kLarge = (size_t)64 << 10;
static const size_t kHuge = (size_t)16 << 20;

// glibc keeps a chunk's size and these flags in the word before the block.
static const size_t kChunkFlags = 7;
static const size_t kChunkIsMapped = 2;
static const size_t kSmallestChunk = 4 * sizeof(size_t);
static const size_t kLargestSmallChunk = 2048;

// glibc puts this in the second word of a block in its thread cache, to catch a second free.
static size_t freedMark;
static bool knowsFreedMark;

// glibc's free(), once nothing but clearing is left to do.
static void (*quickFree)(void*);
static void* (*quickMalloc)(size_t);

static size_t chunkHeader(const void* block) { return *(const size_t*)((uintptr_t)block - kWord); }

static bool isOwnMapping(const struct Setting* setting, const void* block) {
  return setting->isGlibc && (chunkHeader(block) & kChunkIsMapped) != 0;
}

static void learnFreedMark(const struct Setting* setting) {
  size_t* probe = setting->malloc(2 * kWord);
  if (probe != NULL) {
    probe[1] = 0;
    setting->free(probe);
    // A zero would spare every block that happens to hold one.
    freedMark = probe[1] != 0 ? probe[1] : ~(uintptr_t)&freedMark;
    quickMalloc = setting->malloc;
    __atomic_store_n(&knowsFreedMark, true, __ATOMIC_RELEASE);
    __atomic_store_n(&quickFree, setting->counter == NULL ? setting->free : NULL, __ATOMIC_RELEASE);
  }
}

static bool isZero(const char* bytes, size_t size) {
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
  askSupervisor((uintptr_t)pages | SHRED_REQUEST_CLEAR, size);
  return *receipt == 0;
}

static void clearBytes(const struct Setting* setting, char* bytes, size_t size) {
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
  if (setting->counter != NULL) {
    __atomic_fetch_add(setting->counter, size, __ATOMIC_RELAXED);
  }
}

// A block that glibc will complain about must reach it as it is.
static bool looksWrong(const void* block) {
  return (uintptr_t)block % (2 * kWord) != 0 || chunkHeader(block) < kSmallestChunk ||
         (knowsFreedMark && ((const size_t*)block)[1] == freedMark);
}

static bool isSuspect(const struct Setting* setting, const void* block) {
  if (!setting->isGlibc) {
    return false;
  }
  if (!__atomic_load_n(&knowsFreedMark, __ATOMIC_ACQUIRE)) {
    learnFreedMark(setting);
  }
  return looksWrong(block);
}

void clearBlock(void* block) {
  const struct Setting* setting = findSetting();
  if (block != NULL && setting != NULL && setting->usableSize != NULL &&
      !isSuspect(setting, block) && !(setting->pagesAreCleared && isOwnMapping(setting, block))) {
    clearBytes(setting, block, setting->usableSize(block));
  }
}

__attribute__((noinline)) static void freeCarefully(void* block) {
  const struct Setting* setting = findSetting();
  if (setting != NULL) {
    clearBlock(block);
    setting->free(block);
  }
}

__attribute__((noinline)) static void freeSmall(void* block, size_t size) {
  memset(block, 0, size);
  quickFree(block);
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

EXPORTED void free(void* ptr) {
  void (*const next)(void*) = __atomic_load_n(&quickFree, __ATOMIC_ACQUIRE);
  if (next == NULL) {
    freeCarefully(ptr);
    return;
  }
  if (ptr == NULL) {
    return;
  }
  const size_t header = chunkHeader(ptr);
  const size_t size = (header & ~kChunkFlags) - kWord;
  const bool isFreed = ((const size_t*)ptr)[1] == freedMark;
  if (size - 16 <= 64 && !isFreed) {
    clearTiny(ptr, size);
    next(ptr);
  } else if (size < kLargestSmallChunk && !isFreed) {
    freeSmall(ptr, size);
  } else {
    freeCarefully(ptr);
  }
}

// An allocator that moves a block leaves the old one uncleared, so we move it ourselves. To keep a
// run of small growths linear, we ask for some slack, and note at its end how much is in use. The
// note is only a hint: without it, all of the slack is cleared again.
struct SizeNote {
  size_t size;
  size_t check;
};

static const size_t kSmallestWithSlack = 512;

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
static void copyBlock(char* into, const char* from, size_t size) {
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

static void* moveBlock(const struct Setting* setting, char* block, size_t capacity, size_t size) {
  const size_t roomy = capacity + (capacity / 4);
  const bool wantsSlack = capacity >= kSmallestWithSlack && size > capacity && size < roomy;
  const int error = errno;
  char* moved = wantsSlack ? setting->malloc(roomy) : NULL;
  errno = error;
  moved = moved != NULL ? moved : setting->malloc(size);
  if (moved == NULL) {
    return size <= capacity ? block : NULL;
  }
  copyBlock(moved, block, size < capacity ? size : capacity);
  if (wantsSlack && !isOwnMapping(setting, moved)) {
    noteSize(moved, setting->usableSize(moved), size);
  }
  clearBytes(setting, block, capacity);
  setting->free(block);
  return moved;
}

__attribute__((noinline)) static void* reallocCarefully(void* ptr, size_t size) {
  const struct Setting* setting = findSetting();
  if (setting == NULL) {
    return NULL;
  }
  if (ptr == NULL || setting->usableSize == NULL || isSuspect(setting, ptr)) {
    return setting->realloc(ptr, size);
  }
  if (size == 0) {
    clearBlock(ptr);
    return setting->realloc(ptr, size);
  }
  char* block = ptr;
  const size_t capacity = setting->usableSize(block);
  if (size > capacity) {
    // mremap(2) moves the pages themselves, and leaves no copy.
    return isOwnMapping(setting, block) ? setting->realloc(block, size)
                                        : moveBlock(setting, block, capacity, size);
  }
  const size_t inUse = notedSize(block, capacity);
  if (size >= inUse) {
    if (inUse < capacity) {
      memset(block + capacity - sizeof(struct SizeNote), 0, sizeof(struct SizeNote));
      noteSize(block, capacity, size);
    }
    return block;
  }
  if (setting->pagesAreCleared && isOwnMapping(setting, block)) {
    // Only the supervisor knows which of the pages that go back are still in a pipe.
    block = setting->realloc(block, size);
    if (block != NULL) {
      clearBytes(setting, block + size, setting->usableSize(block) - size);
    }
    return block;
  }
  clearBytes(setting, block + size, capacity - size);
  if (setting->isGlibc) {
    return setting->realloc(block, size);  // it never moves a block to shrink it
  }
  if (size < capacity / 2) {
    return moveBlock(setting, block, capacity, size);
  }
  noteSize(block, capacity, size);
  return block;
}

// Most calls grow a small block of glibc's.
EXPORTED void* realloc(void* ptr, size_t size) {
  if (ptr == NULL || __atomic_load_n(&quickFree, __ATOMIC_ACQUIRE) == NULL) {
    return reallocCarefully(ptr, size);
  }
  const size_t capacity = (chunkHeader(ptr) & ~kChunkFlags) - kWord;
  if (capacity >= kSmallestWithSlack || size <= capacity || looksWrong(ptr)) {
    return reallocCarefully(ptr, size);
  }
  void* moved = quickMalloc(size);
  if (moved != NULL) {
    memcpy(moved, ptr, capacity);
    freeSmall(ptr, capacity);
  }
  return moved;
}
