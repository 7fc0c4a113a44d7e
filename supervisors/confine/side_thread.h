#pragma once

#include <system_error>
#include <thread>
#include <utility>

namespace confine {

// For work that must not hold up the tree. The thread has the monitor's mask of signals, and ends
// with the monitor at the latest. False if none is to be had.
template <class Work>
bool startThread(Work work) try {
  std::thread(std::move(work)).detach();
  return true;
} catch (const std::system_error&) {
  return false;
}

}  // namespace confine
