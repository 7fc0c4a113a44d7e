#pragma once

// What the supervisor and the preloaded library agree on. The layouts are the same in 32 bits.

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): the library is C

// The first of an even number of entries that the supervisor appends to the environment, and that
// the library takes away again. Its value is room for a ShredBoard, at an aligned address.
#define SHRED_MARKER "CHAPERONE_SHRED="
#define SHRED_BOARD_ALIGNMENT 8
#define SHRED_LOAN_RANGES 8

struct ShredRange {
  uint64_t begin;
  uint64_t end;
};

// The library writes `bytesCleared`, and the supervisor the rest.
struct ShredBoard {
  uint64_t bytesCleared;
  uint32_t loanVersion;     // 0 before the first loan; odd while `loans` changes
  uint8_t pagesAreCleared;  // the supervisor clears what munmap(2) gives back
  uint8_t countsBytes;
  uint8_t stacksAreSwept;
  uint8_t switchesPython;                      // the user has not chosen another allocator for it
  struct ShredRange loans[SHRED_LOAN_RANGES];  // they cover all that the kernel may still read
};

// The library calls the supervisor with a munmap(2) of this unaligned address, which does nothing
// and which every seccomp filter that permits malloc(3) permits. The length is the address of a
// ShredRequest.
#define SHRED_REQUEST_ADDRESS 0xd5d

enum ShredRequestKind {
  ShredClear,         // the written pages of the range, but for what is lent
  ShredIsLent,        // answers 1 if a part of the range is
  ShredUnmeasurable,  // the allocator does not tell the size of a block
  ShredUnreachable,   // some of an allocator's functions could not be redirected
  ShredNewLibrary,    // the one at `begin` may be a language's runtime
  ShredJumpDown,      // the thread is about to lower its stack pointer to `begin`
  ShredJumpToZeros,   // it is about to go to a frame at `begin` that holds nothing
};

struct ShredRequest {
  uint32_t kind;
  uint32_t answer;
  struct ShredRange range;
};
