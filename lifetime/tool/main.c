// SPDX-License-Identifier: GPL-2.0-or-later

// The Valgrind tool behind `chaperone lifetime`. Each process writes one file of sums.

#include <pub_tool_basics.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_options.h>
#include <pub_tool_tooliface.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

#include "heap.h"
#include "instrument.h"
#include "requests.h"
#include "shadow.h"

static const HChar* directory = ".";
static HChar path[VKI_PATH_MAX];

// The clock is read at each system call, allocation and time slice; at each access would be too
// slow.
static void readClock(void) { now = VG_(read_millisecond_timer)(); }

// A child counts only what it allocates itself. An exec keeps the pid, so the time is in the name.
static void beginProcess(ThreadId thread) {
  struct vki_timeval time;
  (void)thread;
  VG_(gettimeofday)(&time, NULL);
  VG_(snprintf)(path, sizeof path, "%s/%d-%ld.%ld", directory, VG_(getpid)(), time.tv_sec,
                time.tv_usec);
  beginHeap();
}

static Bool takeOption(const HChar* option) { return VG_STR_CLO(option, "--sums", directory); }
static void printUsage(void) {
  VG_(printf)("    --sums=DIR  where each process leaves its figures\n");
}

static void begin(void) { beginProcess(0); }

static void end(Int status) {
  (void)status;
  readClock();
  writeHeap(path);
}

// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): Valgrind sets these shapes
#pragma GCC diagnostic ignored "-Wunused-parameter"

static IRSB* instrument(VgCallbackClosure* closure, IRSB* code, const VexGuestLayout* layout,
                        const VexGuestExtents* extents, const VexArchInfo* host, IRType guestWord,
                        IRType hostWord) {
  return withAccessesNoted(code);
}

static Bool takeRequest(ThreadId thread, UWord* words, UWord* result) {
  if (words[0] == Allocated) {
    allocateBlock(thread, words[1], words[2]);
  } else if (words[0] == Freeing) {
    freeBlock(words[1]);
  } else if (words[0] == Resized) {
    resizeBlock(thread, words[1], words[2], words[3]);
  }
  *result = 0;
  return VG_IS_TOOL_USERREQ('L', 'T', words[0]);
}

// An exec that works gives no further notice.
static void beforeCall(ThreadId thread, UInt number, UWord* arguments, UInt count) {
  readClock();
  if (number == __NR_execve || number == __NR_execveat) {
    writeHeap(path);
  }
}

static void afterCall(ThreadId thread, UInt number, UWord* arguments, UInt count, SysRes result) {
  readClock();
}

static void resume(ThreadId thread, ULong done) { readClock(); }

static void kernelReads(CorePart part, ThreadId thread, const HChar* what, Addr address,
                        SizeT size) {
  readClock();
  noteRead(address, size);
}

// The string may lie where nothing is mapped, so it is followed only through the heap's data.
static void kernelReadsString(CorePart part, ThreadId thread, const HChar* what, Addr address) {
  readClock();
  for (; holdsData(address); ++address) {
    noteRead(address, 1);
    if (*(const HChar*)address == '\0') {
      break;
    }
  }
}

static void kernelWrites(CorePart part, ThreadId thread, Addr address, SizeT size) {
  readClock();
  noteWrite(address, size);
}

static void mapped(Addr address, SizeT size, Bool reads, Bool writes, Bool runs, ULong handle) {
  noteUnmapped(address, size);
}

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

static void describe(void) {
  VG_(details_name)("lifetime");
  VG_(details_version)(NULL);
  VG_(details_description)("measures how long data stays on the heap");
  VG_(details_copyright_author)("The Chaperone authors; GPL-2.0-or-later");
  VG_(details_bug_reports_to)("whoever gave you Chaperone");
  VG_(basic_tool_funcs)(begin, instrument, end);
  VG_(needs_command_line_options)(takeOption, printUsage, printUsage);
  VG_(needs_client_requests)(takeRequest);
  VG_(needs_syscall_wrapper)(beforeCall, afterCall);
  VG_(track_start_client_code)(resume);
  VG_(track_pre_mem_read)(kernelReads);
  VG_(track_pre_mem_read_asciiz)(kernelReadsString);
  VG_(track_post_mem_write)(kernelWrites);
  VG_(track_new_mem_mmap)(mapped);
  VG_(track_die_mem_munmap)(noteUnmapped);
  VG_(track_die_mem_brk)(noteUnmapped);
  VG_(atfork)(NULL, NULL, beginProcess);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
