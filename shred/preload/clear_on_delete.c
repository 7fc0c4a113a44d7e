// Every operator delete, for allocators such as jemalloc whose own do not go through free(3).
//
// This is a library apart, because it would take over the operators of a plug-in that brings its
// own and is loaded later. The names are those of the Itanium C++ ABI.

#include <dlfcn.h>
#include <stdlib.h>

#include "clear_on_free.h"
#include "start_up.h"

// No form has more than two further arguments, each of one word, and callers tidy up after a call.
typedef void (*Delete)(void*, size_t, size_t);

struct Form {
  const char* name;
  Delete next;
  bool needsClearing;
};

static void freeAlone(void* block, size_t first, size_t second) {
  (void)first;
  (void)second;
  free(block);
}

static void forward(struct Form* form, void* block, size_t first, size_t second) {
  Delete next = __atomic_load_n(&form->next, __ATOMIC_ACQUIRE);
  if (next == NULL) {
    next = dlsym(RTLD_NEXT, form->name);
    // The C++ library's own calls free(), and any other has blocks that we cannot measure.
    form->needsClearing = next != NULL && findSetting() != NULL && isPartOfAllocator(next);
    next = next != NULL ? next : freeAlone;
    __atomic_store_n(&form->next, next, __ATOMIC_RELEASE);
  }
  if (form->needsClearing) {
    clearBlock(block);
  }
  next(block, first, second);
}

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNMENT "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

#define FORM(function, symbol)                                                      \
  EXPORTED void function(void* block, size_t first, size_t second) __asm__(symbol); \
  void function(void* block, size_t first, size_t second) {                         \
    static struct Form form = {symbol, NULL, false};                                \
    forward(&form, block, first, second);                                           \
  }

FORM(deleteOne, "_ZdlPv")
FORM(deleteOneSized, "_ZdlPv" SIZE)
FORM(deleteOneNothrow, "_ZdlPv" NOTHROW)
FORM(deleteOneAligned, "_ZdlPv" ALIGNMENT)
FORM(deleteOneSizedAligned, "_ZdlPv" SIZE ALIGNMENT)
FORM(deleteOneAlignedNothrow, "_ZdlPv" ALIGNMENT NOTHROW)
FORM(deleteArray, "_ZdaPv")
FORM(deleteArraySized, "_ZdaPv" SIZE)
FORM(deleteArrayNothrow, "_ZdaPv" NOTHROW)
FORM(deleteArrayAligned, "_ZdaPv" ALIGNMENT)
FORM(deleteArraySizedAligned, "_ZdaPv" SIZE ALIGNMENT)
FORM(deleteArrayAlignedNothrow, "_ZdaPv" ALIGNMENT NOTHROW)
