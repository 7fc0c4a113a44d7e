// The linker's --wrap leads each kind of longjmp(3) here.

#include <setjmp.h>

#include "abandoned.h"

#define WRAP(name)                                                   \
  _Noreturn void real_##name(jmp_buf, int) __asm__("__real_" #name); \
  _Noreturn void wrap_##name(jmp_buf, int) __asm__("__wrap_" #name); \
  void wrap_##name(jmp_buf target, int value) {                      \
    chaperoneNoteDepth();                                            \
    real_##name(target, value);                                      \
  }

WRAP(longjmp)
WRAP(_longjmp)
WRAP(siglongjmp)
WRAP(__longjmp_chk)
