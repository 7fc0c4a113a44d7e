// SPDX-License-Identifier: GPL-2.0-or-later

// Valgrind's own allocator would reuse memory in its own way, and so change the natural lifetime.
// These go round the program's, in whichever file that is.

#include <stddef.h>

#include "requests.h"

#define WRAPPER(name) I_WRAP_SONAME_FNNAME_ZU(Za, name)

static void* allocated(void* block, size_t size) {
  VALGRIND_DO_CLIENT_REQUEST_STMT(Allocated, block, size, 0, 0, 0);
  return block;
}

void* WRAPPER(malloc)(size_t size) {
  OrigFn original;
  void* block = NULL;
  VALGRIND_GET_ORIG_FN(original);
  CALL_FN_W_W(block, original, size);
  return allocated(block, size);
}

void* WRAPPER(calloc)(size_t count, size_t size) {
  OrigFn original;
  void* block = NULL;
  VALGRIND_GET_ORIG_FN(original);
  CALL_FN_W_WW(block, original, count, size);
  return allocated(block, count * size);
}

// NOLINTBEGIN(bugprone-macro-parentheses): it makes a definition.
#define WRAP_ALIGNED(name)                             \
  void* WRAPPER(name)(size_t alignment, size_t size) { \
    OrigFn original;                                   \
    void* block = NULL;                                \
    VALGRIND_GET_ORIG_FN(original);                    \
    CALL_FN_W_WW(block, original, alignment, size);    \
    return allocated(block, size);                     \
  }
// NOLINTEND(bugprone-macro-parentheses)
WRAP_ALIGNED(memalign)
WRAP_ALIGNED(aligned_alloc)

int WRAPPER(posix_memalign)(void** block, size_t alignment, size_t size) {
  OrigFn original;
  int error = 0;
  VALGRIND_GET_ORIG_FN(original);
  CALL_FN_W_WWW(error, original, block, alignment, size);
  allocated(error == 0 ? *block : NULL, size);
  return error;
}

void* WRAPPER(realloc)(void* old, size_t size) {
  OrigFn original;
  void* block = NULL;
  VALGRIND_GET_ORIG_FN(original);
  CALL_FN_W_WW(block, original, old, size);
  VALGRIND_DO_CLIENT_REQUEST_STMT(Resized, old, block, size, 0, 0);
  return block;
}

// Told first, since what the allocator then writes into the block overwrites it.
void WRAPPER(free)(void* block) {
  OrigFn original;
  VALGRIND_GET_ORIG_FN(original);
  VALGRIND_DO_CLIENT_REQUEST_STMT(Freeing, block, 0, 0, 0, 0);
  CALL_FN_v_W(original, block);
}
