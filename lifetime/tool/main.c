// SPDX-License-Identifier: GPL-2.0-or-later

// The Valgrind tool behind `chaperone lifetime`. Each process writes one file of sums.

#include <pub_tool_basics.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_tooliface.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

#include "heap.h"
#include "instrument.h"
#include "requests.h"
#include "shadow.h"

static HChar path[VKI_PATH_MAX];

// The clock is read at each system call, allocation and time slice; at each access would be too
// slow.
static void read_clock(void) { now = VG_(read_millisecond_timer)(); }

// A child counts only what it allocates itself. An exec keeps the pid, so the time is in the name.
static void begin_process(ThreadId thread) {
  struct vki_timeval time;
  (void)thread;
  VG_(gettimeofday)(&time, NULL);
  VG_(snprintf)(path, sizeof path, "%s/sums/%d-%ld.%ld", VG_(libdir), VG_(getpid)(), time.tv_sec,
                time.tv_usec);
  begin_heap();
}

static void begin(void) { begin_process(0); }

static void end(Int status) {
  (void)status;
  read_clock();
  write_heap(path);
}

// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): Valgrind sets these shapes
#pragma GCC diagnostic ignored "-Wunused-parameter"

static IRSB* instrument(VgCallbackClosure* closure, IRSB* code, const VexGuestLayout* layout,
                        const VexGuestExtents* extents, const VexArchInfo* host, IRType guest_word,
                        IRType host_word) {
  return with_accesses_noted(code);
}

static Bool take_request(ThreadId thread, UWord* words, UWord* result) {
  if (words[0] == kAllocated) {
    allocate_block(thread, words[1], words[2]);
  } else if (words[0] == kFreeing) {
    free_block(words[1]);
  } else if (words[0] == kResized) {
    resize_block(thread, words[1], words[2], words[3]);
  }
  *result = 0;
  return VG_IS_TOOL_USERREQ('L', 'T', words[0]);
}

// An exec that works gives no further notice.
static void before_call(ThreadId thread, UInt number, UWord* arguments, UInt count) {
  read_clock();
  if (number == __NR_execve || number == __NR_execveat) {
    write_heap(path);
  }
}

static void after_call(ThreadId thread, UInt number, UWord* arguments, UInt count, SysRes result) {
  read_clock();
}

static void resume(ThreadId thread, ULong done) { read_clock(); }

static void kernel_reads(CorePart part, ThreadId thread, const HChar* what, Addr address,
                         SizeT size) {
  read_clock();
  note_read(address, size);
}

// The string may lie where nothing is mapped, so it is followed only through the heap's data.
static void kernel_reads_string(CorePart part, ThreadId thread, const HChar* what, Addr address) {
  read_clock();
  for (; holds_data(address); ++address) {
    note_read(address, 1);
    if (*(const HChar*)address == '\0') {  // NOLINT(performance-no-int-to-ptr)
      break;
    }
  }
}

static void kernel_writes(CorePart part, ThreadId thread, Addr address, SizeT size) {
  read_clock();
  note_write(address, size);
}

static void mapped(Addr address, SizeT size, Bool reads, Bool writes, Bool runs, ULong handle) {
  note_unmapped(address, size);
}

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

static void describe(void) {
  VG_(details_name)("lifetime");
  VG_(details_version)(NULL);
  VG_(details_description)("measures how long data stays on the heap");
  VG_(details_copyright_author)("The Chaperone authors; GPL-2.0-or-later");
  VG_(details_bug_reports_to)("whoever gave you Chaperone");
  VG_(basic_tool_funcs)(begin, instrument, end);
  VG_(needs_client_requests)(take_request);
  VG_(needs_syscall_wrapper)(before_call, after_call);
  VG_(track_start_client_code)(resume);
  VG_(track_pre_mem_read)(kernel_reads);
  VG_(track_pre_mem_read_asciiz)(kernel_reads_string);
  VG_(track_post_mem_write)(kernel_writes);
  VG_(track_new_mem_mmap)(mapped);
  VG_(track_die_mem_munmap)(note_unmapped);
  VG_(track_die_mem_brk)(note_unmapped);
  VG_(atfork)(NULL, NULL, begin_process);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
