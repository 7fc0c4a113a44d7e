// SPDX-License-Identifier: GPL-2.0-or-later

#include "shadow.h"

#include <pub_tool_mallocfree.h>

enum { kBits = 16, kCount = 1 << kBits, kMask = kCount - 1 };

UInt now;
Times natural_times;

// By three times 16 bits of the address.
static Byte** regions[kCount];

static inline Byte* find(Addr address) {
  Byte** region = regions[(address >> (2 * kBits)) & kMask];
  Byte* chunk = region != NULL ? region[(address >> kBits) & kMask] : NULL;
  return chunk != NULL ? &chunk[address & kMask] : NULL;
}

Byte* byte_at(Addr address) {
  Byte*** region = &regions[(address >> (2 * kBits)) & kMask];
  if (*region == NULL) {
    *region = (Byte**)VG_(calloc)("lifetime.region", kCount, sizeof(Byte*));
  }
  Byte** chunk = &(*region)[(address >> kBits) & kMask];
  if (*chunk == NULL) {
    *chunk = VG_(calloc)("lifetime.chunk", kCount, sizeof(Byte));
  }
  return &(*chunk)[address & kMask];
}

Bool holds_data(Addr address) {
  const Byte* byte = find(address);
  return byte != NULL && byte->has_data;
}

static inline void for_each_byte(Addr address, SizeT size, void (*visit)(Byte*)) {
  while (size > 0) {
    const SizeT room = kCount - (address & kMask);
    const SizeT count = size < room ? size : room;
    Byte* first = find(address);
    for (SizeT i = 0; first != NULL && i < count; ++i) {
      visit(&first[i]);
    }
    address += count;
    size -= count;
  }
}

static inline void read_byte(Byte* byte) { byte->read = now; }

static inline void write_byte(Byte* byte) {
  if (byte->has_freed_data) {
    byte->has_freed_data = 0;
    add_time(&natural_times, now - byte->written);
  }
  if (byte->is_allocated && !byte->has_data) {
    *byte = (Byte){.written = now, .is_allocated = 1, .has_data = 1, .read = now};
  }
}

static inline void unmap_byte(Byte* byte) { byte->has_freed_data = 0; }

VG_REGPARM(2) void note_read(Addr address, SizeT size) { for_each_byte(address, size, read_byte); }
VG_REGPARM(2) void note_write(Addr address, SizeT size) {
  for_each_byte(address, size, write_byte);
}
void note_unmapped(Addr address, SizeT size) { for_each_byte(address, size, unmap_byte); }

// They are left where they are, since to free them would copy a forked child's pages.
void forget_bytes(void) {
  for (UInt i = 0; i < kCount; ++i) {
    if (regions[i] != NULL) {
      regions[i] = NULL;
    }
  }
  natural_times = (Times){0};
}
