// SPDX-License-Identifier: GPL-2.0-or-later

#include "shadow.h"

#include <pub_tool_mallocfree.h>

enum { ChunkBits = 16, ChunkCount = 1 << ChunkBits, ChunkMask = ChunkCount - 1 };

UInt now;
Times naturalTimes;

// By three times 16 bits of the address.
static Byte** regions[ChunkCount];

static inline Byte* find(Addr address) {
  Byte** region = regions[(address >> (2 * ChunkBits)) & ChunkMask];
  Byte* chunk = region != NULL ? region[(address >> ChunkBits) & ChunkMask] : NULL;
  return chunk != NULL ? &chunk[address & ChunkMask] : NULL;
}

Byte* byteAt(Addr address) {
  Byte*** region = &regions[(address >> (2 * ChunkBits)) & ChunkMask];
  if (*region == NULL) {
    *region = (Byte**)VG_(calloc)("lifetime.region", ChunkCount, sizeof(Byte*));
  }
  Byte** chunk = &(*region)[(address >> ChunkBits) & ChunkMask];
  if (*chunk == NULL) {
    *chunk = VG_(calloc)("lifetime.chunk", ChunkCount, sizeof(Byte));
  }
  return &(*chunk)[address & ChunkMask];
}

Bool holdsData(Addr address) {
  const Byte* byte = find(address);
  return byte != NULL && byte->hasData;
}

static inline void forEachByte(Addr address, SizeT size, void (*visit)(Byte*)) {
  while (size > 0) {
    const SizeT room = ChunkCount - (address & ChunkMask);
    const SizeT count = size < room ? size : room;
    Byte* first = find(address);
    for (SizeT i = 0; first != NULL && i < count; ++i) {
      visit(&first[i]);
    }
    address += count;
    size -= count;
  }
}

static inline void readByte(Byte* byte) { byte->read = now; }

static inline void writeByte(Byte* byte) {
  if (byte->hasFreedData) {
    byte->hasFreedData = 0;
    addTime(&naturalTimes, now - byte->written);
  }
  if (byte->isAllocated && !byte->hasData) {
    *byte = (Byte){.written = now, .isAllocated = 1, .hasData = 1, .read = now};
  }
}

static inline void unmapByte(Byte* byte) { byte->hasFreedData = 0; }

VG_REGPARM(2) void noteRead(Addr address, SizeT size) { forEachByte(address, size, readByte); }
VG_REGPARM(2) void noteWrite(Addr address, SizeT size) { forEachByte(address, size, writeByte); }
void noteUnmapped(Addr address, SizeT size) { forEachByte(address, size, unmapByte); }

// They are left where they are, since to free them would copy a forked child's pages.
void forgetBytes(void) {
  for (UInt i = 0; i < ChunkCount; ++i) {
    if (regions[i] != NULL) {
      regions[i] = NULL;
    }
  }
  naturalTimes = (Times){0};
}
