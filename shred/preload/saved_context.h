#pragma once

// How glibc keeps a stack pointer in a jmp_buf. The supervisor uses this too.

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): the library is C

// In words: where the stack pointer is, and the program counter from there.
#if defined(__x86_64__)
#define SHRED_JMP_BUF_STACK_POINTER 6
#define SHRED_JMP_BUF_TO_COUNTER 1
#define SHRED_JMP_BUF_ROTATES 1
#elif defined(__i386__)
#define SHRED_JMP_BUF_STACK_POINTER 4
#define SHRED_JMP_BUF_TO_COUNTER 1
#define SHRED_JMP_BUF_ROTATES 1
#elif defined(__aarch64__)
#define SHRED_JMP_BUF_STACK_POINTER 13
#define SHRED_JMP_BUF_TO_COUNTER (-2)
#define SHRED_JMP_BUF_ROTATES 0
#else
#error "describe this instruction set's jmp_buf"
#endif

// The guard is the second word at AT_RANDOM; see getauxval(3).
static inline uint64_t unmangle(uint64_t word, uint64_t guard, unsigned wordSize) {
  const unsigned bits = 8 * wordSize;
  const unsigned turn = (2 * wordSize) + 1;
#if SHRED_JMP_BUF_ROTATES
  word = (word >> turn) | (word << (bits - turn));
#else
  (void)turn;
#endif
  return (word ^ guard) & (UINT64_MAX >> (64 - bits));
}
