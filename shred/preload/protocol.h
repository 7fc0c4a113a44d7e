#pragma once

// What the supervisor and the preloaded library agree on.

// The first of an even number of entries that the supervisor appends to the environment, and that
// the library takes away again. Its value is one letter for each switch below, 'y' or 'n'.
#define SHRED_MARKER "CHAPERONE_SHRED="
#define SHRED_SWITCH_PAGES 0  // the supervisor clears what munmap(2) gives back
#define SHRED_SWITCH_STATS 1
#define SHRED_SWITCH_COUNT 2

// The entry goes on with room for a 64-bit count of the bytes cleared, at an aligned address.
#define SHRED_COUNTER_ROOM 16
#define SHRED_COUNTER_ALIGNMENT 8

// The library calls the supervisor with a munmap(2) of an unaligned address, which does nothing and
// which every seccomp filter that permits malloc(3) permits. The low bits say what it wants.
#define SHRED_REQUEST_MASK 0xfff
#define SHRED_REQUEST_CLEAR 0xd5d    // clear the written pages of this range
#define SHRED_REQUEST_GIVE_UP 0xd5b  // the allocator does not tell the size of a block
