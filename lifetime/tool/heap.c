// SPDX-License-Identifier: GPL-2.0-or-later

#include "heap.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_debuginfo.h>
#include <pub_tool_execontext.h>
#include <pub_tool_hashtable.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_vki.h>

#include "shadow.h"

typedef struct {
  double allocated;
  double blocks;
  Times ideal;
  Times secure;
  Times lingering;  // from the last read to the free, or to the end
} Sums;

// Each starts as a VgHashNode does.
typedef struct Site {
  struct Site* next;
  UWord key;
  ExeContext* stack;
  Sums sums;
  Sums withLiveBlocks;
} Site;

typedef struct Block {
  struct Block* next;
  Addr address;
  SizeT size;
  Site* site;
} Block;

static VgHashTable* sites;
static VgHashTable* blocks;

void beginHeap(void) {
  sites = VG_(HT_construct)("lifetime.sites");
  blocks = VG_(HT_construct)("lifetime.blocks");
  forgetBytes();
}

static Site* currentSite(ThreadId thread) {
  ExeContext* stack = VG_(record_ExeContext)(thread, 0);
  const UWord key = VG_(get_ECU_from_ExeContext)(stack);
  Site* site = VG_(HT_lookup)(sites, key);
  if (site == NULL) {
    site = VG_(calloc)("lifetime.site", 1, sizeof *site);
    site->key = key;
    site->stack = stack;
    VG_(HT_add_node)(sites, site);
  }
  return site;
}

static void takeBytes(Site* site, Addr begin, Addr end) {
  for (Addr address = begin; address < end; ++address) {
    byteAt(address)->isAllocated = 1;
    site->sums.allocated += 1;
  }
}

// Then the program has seen to it, and nothing lingers.
static Bool isCleared(Addr begin, Addr end) {
  const UChar* bytes = (const UChar*)begin;
  SizeT zeros = 0;
  if (begin >= end || !VG_(am_is_valid_for_client)(begin, end - begin, VKI_PROT_READ)) {
    return False;
  }
  while (zeros < end - begin && bytes[zeros] == 0) {
    ++zeros;
  }
  return zeros == end - begin;
}

static void countByte(Sums* sums, const Byte* byte, Bool lingers) {
  addTime(&sums->ideal, byte->read - byte->written);
  if (lingers) {
    addTime(&sums->lingering, now - byte->read);
  }
}

static void releaseBytes(Site* site, Addr begin, Addr end) {
  const Bool lingers = !isCleared(begin, end);
  for (Addr address = begin; address < end; ++address) {
    Byte* byte = byteAt(address);
    if (byte->hasData) {
      countByte(&site->sums, byte, lingers);
      addTime(&site->sums.secure, now - byte->written);
      byte->hasData = 0;
      byte->hasFreedData = 1;
    }
    byte->isAllocated = 0;
  }
}

void allocateBlock(ThreadId thread, Addr address, SizeT size) {
  if (address == 0 || VG_(HT_lookup)(blocks, address) != NULL) {
    return;
  }
  Block* block = VG_(malloc)("lifetime.block", sizeof *block);
  *block = (Block){.address = address, .size = size, .site = currentSite(thread)};
  VG_(HT_add_node)(blocks, block);
  block->site->sums.blocks += 1;
  takeBytes(block->site, address, address + size);
}

void freeBlock(Addr address) {
  Block* block = VG_(HT_remove)(blocks, address);
  if (block != NULL) {
    releaseBytes(block->site, address, address + block->size);
    VG_(free)(block);
  }
}

// A block that moves is a new one, which the allocator has written.
void resizeBlock(ThreadId thread, Addr old, Addr address, SizeT size) {
  Block* block = VG_(HT_lookup)(blocks, old);
  if (address == 0 && size > 0) {
    return;
  }
  if (block != NULL && address == old) {
    releaseBytes(block->site, old + size, old + block->size);
    takeBytes(block->site, old + block->size, old + size);
    block->size = size;
    return;
  }
  const SizeT kept = block == NULL || address == 0 ? 0 : block->size < size ? block->size : size;
  UChar* hadData = VG_(malloc)("lifetime.copy", kept + 1);
  for (SizeT i = 0; i < kept; ++i) {
    hadData[i] = byteAt(old + i)->hasData;
  }
  freeBlock(old);
  allocateBlock(thread, address, size);
  for (SizeT i = 0; i < kept; ++i) {
    noteWrite(address + i, hadData[i]);
  }
  VG_(free)(hadData);
}

// As their bits, since the core prints no large fractions.
static void writeNumbers(VgFile* file, const HChar* word, const void* numbers, SizeT size) {
  VG_(fprintf)(file, "%s", word);
  for (SizeT offset = 0; offset < size; offset += sizeof(ULong)) {
    ULong bits = 0;
    VG_(memcpy)(&bits, (const UChar*)numbers + offset, sizeof bits);
    VG_(fprintf)(file, " %llu", bits);
  }
  VG_(fprintf)(file, "\n");
}

static void writeText(VgFile* file, const HChar* text) {
  for (; *text != '\0'; ++text) {
    VG_(fprintf)(file, "%c", *text == '\n' ? '?' : *text);
  }
}

static void writeFrame(UInt depth, DiEpoch epoch, Addr address, void* file) {
  const HChar* text = NULL;
  UInt line = 0;
  (void)depth;
  if (VG_(get_objname)(epoch, address, &text) && VG_(strstr)(text, "/vgpreload_") != NULL) {
    return;
  }
  VG_(fprintf)(file, "frame ");
  writeText(file, VG_(get_fnname)(epoch, address, &text) ? text : "?");
  VG_(fprintf)(file, " (");
  if (VG_(get_filename_linenum)(epoch, address, &text, NULL, &line)) {
    writeText(file, text);
    VG_(fprintf)(file, ":%u", line);
  } else {
    const DebugInfo* module = VG_(find_DebugInfo)(epoch, address);
    writeText(file, VG_(get_objname)(epoch, address, &text) ? text : "?");
    VG_(fprintf)(file, "+%#lx",
                 address - (module != NULL ? (Addr)VG_(DebugInfo_get_text_bias)(module) : 0));
  }
  VG_(fprintf)(file, ")\n");
}

void writeHeap(const HChar* path) {
  VgFile* file =
      VG_(fopen)(path, VKI_O_WRONLY | VKI_O_CREAT | VKI_O_TRUNC, VKI_S_IRUSR | VKI_S_IWUSR);
  if (file == NULL) {
    return;  // it has outlived the command
  }
  Site* site = NULL;
  for (VG_(HT_ResetIter)(sites); (site = VG_(HT_Next)(sites)) != NULL;) {
    site->withLiveBlocks = site->sums;
  }
  const Block* block = NULL;
  for (VG_(HT_ResetIter)(blocks); (block = VG_(HT_Next)(blocks)) != NULL;) {
    const Bool lingers = !isCleared(block->address, block->address + block->size);
    for (SizeT i = 0; i < block->size; ++i) {
      const Byte* byte = byteAt(block->address + i);
      if (byte->hasData) {
        countByte(&block->site->withLiveBlocks, byte, lingers);
      }
    }
  }
  writeNumbers(file, "natural", &naturalTimes, sizeof naturalTimes);
  for (VG_(HT_ResetIter)(sites); (site = VG_(HT_Next)(sites)) != NULL;) {
    VG_(apply_ExeContext)(writeFrame, file, site->stack);
    writeNumbers(file, "site", &site->withLiveBlocks, sizeof site->withLiveBlocks);
  }
  VG_(fprintf)(file, "end\n");
  VG_(fclose)(file);
}
