#pragma once

#include <cstdint>
#include <string>

#include "../store.h"

namespace journal {

// What has become of a node since the run, or since the last undo.
enum class Fate : std::uint8_t {
  AsLeft,
  HasNewEntries,  // a directory that is otherwise as it was left
  Changed,
  Missing,
};

// Of a node that is gone, it tells of the file that the journal keeps by a link. Throws Failure.
Fate fateOf(const Store& store, Id node);

// Whether the journal lacks contents that undo would need for this node.
bool hasLostContents(const Store& store, Id node);

// Whether the run or an undo that has ended made a change at this time.
bool isOurTime(const History& history, Nanoseconds time);

// For people: safe on a terminal, and relative if it lies in the working directory.
std::string shown(const std::string& path);

}  // namespace journal
