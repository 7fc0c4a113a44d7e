// SPDX-License-Identifier: GPL-2.0-or-later

#pragma once

#include <pub_tool_basics.h>

// What has happened to each byte of the heap. Times are in milliseconds.

enum { TimeBits = 29 };  // six days

typedef struct {
  UInt written : TimeBits;  // when its data was first written
  UInt isAllocated : 1;
  UInt hasData : 1;       // of the block that it belongs to now
  UInt hasFreedData : 1;  // of an earlier block
  UInt read;              // when that was last read; or written, if never
} Byte;

// Over bytes.
typedef struct {
  double count;
  double sum;
  double squares;
} Times;

static inline void addTime(Times* times, UInt time) {
  times->count += 1;
  times->sum += time;
  times->squares += (double)time * time;
}

extern UInt now;
extern Times naturalTimes;

Byte* byteAt(Addr address);  // makes it if need be
Bool holdsData(Addr address);

VG_REGPARM(2) void noteRead(Addr address, SizeT size);
VG_REGPARM(2) void noteWrite(Addr address, SizeT size);

// Freed data that goes back to the kernel is never overwritten by the program.
void noteUnmapped(Addr address, SizeT size);

void forgetBytes(void);
