#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/entry.h"
#include "report/screen.h"

namespace chaperone::report {

// The process tree. Ended siblings with the same command and status take the memory of one.
class Processes {
 public:
  struct End {
    int pid = 0;
    int parent = 0;  // 0 if the log does not tell
    std::string command;
    std::string status;
    bool failed = false;
  };

  // Says so if the event is a process's end.
  std::optional<End> take(const Entry& entry);

  void show(Screen& screen);

 private:
  // Siblings that look alike, with the children of them all.
  struct Group {
    std::string command;
    std::string status;
    std::uint64_t count = 0;
    Microseconds first = 0;
    Microseconds time = 0;
    std::map<std::string, Group> children;  // by command and status
    std::size_t depth = 0;                  // of the groups below it
  };

  struct Live {
    Group group;
    int pid = 0;
    Microseconds last = 0;
    bool hasOwnCommand = false;
    bool hasEnded = false;  // it stays while it has children
    bool awaitsClaim = false;
    std::uint64_t parent = 0;
    std::uint64_t liveChildren = 0;
  };

  struct Row {
    const Group* group;
    std::size_t depth;
  };

  std::uint64_t find(const Entry& entry);
  void adopt(std::uint64_t child, std::uint64_t parent);
  void noteSpawn(const Entry& entry, std::uint64_t parent);
  void retire(std::uint64_t id);
  static void merge(Group& into, Group group);
  static Group byProgram(const Group& group);
  static void addRows(std::vector<Row>& rows, const Group& parent, std::size_t depth);

  std::map<std::uint64_t, Live> live_;  // by a number that is never used again
  std::unordered_map<int, std::uint64_t> byPid_;
  std::unordered_map<int, std::uint64_t> spawners_;  // by the id that a fork has returned
  std::map<int, std::uint64_t> unclaimed_;           // ended before their fork returned
  std::uint64_t count_ = 0;
  Group top_;
};

}  // namespace chaperone::report
