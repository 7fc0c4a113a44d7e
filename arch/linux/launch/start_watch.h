#pragma once

// While it gets ready, the monitor can wait for long: on a FIFO that an option names, or for a
// compiler. It has left the terminal's session by then, so no Ctrl-C reaches it.

namespace chaperone {

// From now on, the monitor and its children end soon after the channel closes or it is told to
// quit.
void watchForCancelledStart(int channel);

// Throws Error if that has just happened.
void stopWatchingStart(int channel);

}  // namespace chaperone
