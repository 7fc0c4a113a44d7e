// SPDX-License-Identifier: GPL-2.0-or-later

#include "heap.h"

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
  Sums with_live_blocks;
} Site;

typedef struct Block {
  struct Block* next;
  Addr address;
  SizeT size;
  Site* site;
} Block;

static VgHashTable* sites;
static VgHashTable* blocks;

void begin_heap(void) {
  sites = VG_(HT_construct)("lifetime.sites");
  blocks = VG_(HT_construct)("lifetime.blocks");
  forget_bytes();
}

static Site* current_site(ThreadId thread) {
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

static void take_bytes(Site* site, Addr begin, Addr end) {
  for (Addr address = begin; address < end; ++address) {
    byte_at(address)->is_allocated = 1;
    site->sums.allocated += 1;
  }
}

static void count_byte(Sums* sums, const Byte* byte) {
  add_time(&sums->ideal, byte->read - byte->written);
  add_time(&sums->lingering, now - byte->read);
}

static void release_bytes(Site* site, Addr begin, Addr end) {
  for (Addr address = begin; address < end; ++address) {
    Byte* byte = byte_at(address);
    if (byte->has_data) {
      count_byte(&site->sums, byte);
      add_time(&site->sums.secure, now - byte->written);
      byte->has_data = 0;
      byte->has_freed_data = 1;
    }
    byte->is_allocated = 0;
  }
}

void allocate_block(ThreadId thread, Addr address, SizeT size) {
  if (address == 0 || VG_(HT_lookup)(blocks, address) != NULL) {
    return;
  }
  Block* block = VG_(malloc)("lifetime.block", sizeof *block);
  *block = (Block){.address = address, .size = size, .site = current_site(thread)};
  VG_(HT_add_node)(blocks, block);
  block->site->sums.blocks += 1;
  take_bytes(block->site, address, address + size);
}

void free_block(Addr address) {
  Block* block = VG_(HT_remove)(blocks, address);
  if (block != NULL) {
    release_bytes(block->site, address, address + block->size);
    VG_(free)(block);
  }
}

// A block that moves is a new one, which the allocator has written.
void resize_block(ThreadId thread, Addr old, Addr address, SizeT size) {
  Block* block = VG_(HT_lookup)(blocks, old);
  if (address == 0 && size > 0) {
    return;
  }
  if (block != NULL && address == old) {
    release_bytes(block->site, old + size, old + block->size);
    take_bytes(block->site, old + block->size, old + size);
    block->size = size;
    return;
  }
  const SizeT kept = block == NULL || address == 0 ? 0 : block->size < size ? block->size : size;
  UChar* had_data = VG_(malloc)("lifetime.copy", kept + 1);
  for (SizeT i = 0; i < kept; ++i) {
    had_data[i] = byte_at(old + i)->has_data;
  }
  free_block(old);
  allocate_block(thread, address, size);
  for (SizeT i = 0; i < kept; ++i) {
    note_write(address + i, had_data[i]);
  }
  VG_(free)(had_data);
}

// As their bits, since the core prints no large fractions.
static void write_numbers(VgFile* file, const HChar* word, const void* numbers, SizeT size) {
  VG_(fprintf)(file, "%s", word);
  for (SizeT offset = 0; offset < size; offset += sizeof(ULong)) {
    ULong bits = 0;
    VG_(memcpy)(&bits, (const UChar*)numbers + offset, sizeof bits);
    VG_(fprintf)(file, " %llu", bits);
  }
  VG_(fprintf)(file, "\n");
}

static void write_text(VgFile* file, const HChar* text) {
  for (; *text != '\0'; ++text) {
    VG_(fprintf)(file, "%c", *text == '\n' ? '?' : *text);
  }
}

static void write_frame(UInt depth, DiEpoch epoch, Addr address, void* file) {
  const HChar* text = NULL;
  UInt line = 0;
  (void)depth;
  if (VG_(get_objname)(epoch, address, &text) && VG_(strstr)(text, "/vgpreload_") != NULL) {
    return;
  }
  VG_(fprintf)(file, "frame ");
  write_text(file, VG_(get_fnname)(epoch, address, &text) ? text : "?");
  VG_(fprintf)(file, " (");
  if (VG_(get_filename_linenum)(epoch, address, &text, NULL, &line)) {
    write_text(file, text);
    VG_(fprintf)(file, ":%u", line);
  } else {
    write_text(file, VG_(get_objname)(epoch, address, &text) ? text : "?");
  }
  VG_(fprintf)(file, ")\n");
}

void write_heap(const HChar* path) {
  VgFile* file =
      VG_(fopen)(path, VKI_O_WRONLY | VKI_O_CREAT | VKI_O_TRUNC, VKI_S_IRUSR | VKI_S_IWUSR);
  if (file == NULL) {
    return;  // it has outlived the command
  }
  Site* site = NULL;
  for (VG_(HT_ResetIter)(sites); (site = VG_(HT_Next)(sites)) != NULL;) {
    site->with_live_blocks = site->sums;
  }
  const Block* block = NULL;
  for (VG_(HT_ResetIter)(blocks); (block = VG_(HT_Next)(blocks)) != NULL;) {
    for (SizeT i = 0; i < block->size; ++i) {
      const Byte* byte = byte_at(block->address + i);
      if (byte->has_data) {
        count_byte(&block->site->with_live_blocks, byte);
      }
    }
  }
  write_numbers(file, "natural", &natural_times, sizeof natural_times);
  for (VG_(HT_ResetIter)(sites); (site = VG_(HT_Next)(sites)) != NULL;) {
    VG_(apply_ExeContext)(write_frame, file, site->stack);
    write_numbers(file, "site", &site->with_live_blocks, sizeof site->with_live_blocks);
  }
  VG_(fprintf)(file, "end\n");
  VG_(fclose)(file);
}
