#pragma once

#include "runtime/unwind/frame_cursor.h"

namespace chaperone {

// Moves a cursor outwards for a backtrace: by call-frame information, and by the conventions of the
// instruction set where there is none. So it may miss a frame, or show one that has returned.
class CallerSearch {
 public:
  CallerSearch(FrameCursor& cursor, ModuleMap& modules) : cursor_(&cursor), modules_(&modules) {}

  // False at the end of the stack, or of what can be found of it.
  bool step();

  // Whether the frame is a handler's way back, which no call precedes.
  bool isAtSignalReturn();

 private:
  Unwinder::Step stepSomehow();
  bool hasSignalReturnCode();
  bool leaveSignalContext();
  bool followEndedTable();
  bool leaveLeaf();
  bool followFramePointer();

  FrameCursor* cursor_;
  ModuleMap* modules_;
  bool mayBeLeaf_ = true;
  bool knowsStackPointer_ = true;
};

}  // namespace chaperone
