// The unwinder asks the personality routine about the frame that will catch, and does so from below
// the frame that has thrown. So this knows the depth, even of a throw in a library that was not
// rebuilt.

#include <unwind.h>

#include "abandoned.h"

typedef _Unwind_Reason_Code Personality(int, _Unwind_Action, _Unwind_Exception_Class,
                                        struct _Unwind_Exception*, struct _Unwind_Context*);

Personality realPersonality __asm__("__real___gxx_personality_v0");
Personality wrapPersonality __asm__("__wrap___gxx_personality_v0");

_Unwind_Reason_Code wrapPersonality(int version, _Unwind_Action actions,
                                    _Unwind_Exception_Class kind,
                                    struct _Unwind_Exception* exception,
                                    struct _Unwind_Context* context) {
  chaperoneNoteDepth();
  return realPersonality(version, actions, kind, exception, context);
}
