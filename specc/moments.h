#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "specc/type.h"

// The events in the life of a process and of the tree. They are no calls, but stand in patterns as
// calls do.

namespace chaperone::specc {

struct Moment {
  std::string_view name;
  std::string_view code;  // in chaperone/spec_supervisor.h
  std::size_t argumentCount;
  std::array<Kind, 3> arguments;
  bool isEnd;
};

inline constexpr std::array<Moment, 5> kMoments{{
    {"processStart", "Moment::ProcessStart", 0, {}, false},
    {"programStart", "Moment::ProgramStart", 1, {Kind::Path}, false},
    {"fileHeld", "Moment::FileHeld", 3, {Kind::Path, Kind::Integer, Kind::Integer}, false},
    {"processEnd", "Moment::ProcessEnd", 2, {Kind::Integer, Kind::Integer}, true},
    {"treeEnd", "Moment::TreeEnd", 0, {}, true},
}};

}  // namespace chaperone::specc
