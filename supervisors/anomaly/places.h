#pragma once

#include <map>
#include <string>
#include <vector>

#include "chaperone/backtrace.h"
#include "names.h"

namespace anomaly {

// Where in the program a call comes from.
struct Place {
  std::string text;     // as StateKey has it
  std::string file;     // that holds it; empty if none does
  std::string library;  // the part of the C library that made the call for it, if any
  std::uint64_t address = 0;
};

class Places {
 public:
  Place find(chaperone::RtIfc& runtime, const Names& names);

  // The function, and with `withLine` its file and line, as far as they are known.
  std::string describe(chaperone::RtIfc& runtime, const Place& place, bool withLine);

  // Empty if it cannot be read, as when the process runs a file that has been replaced.
  const std::string& buildOf(const std::string& file);

 private:
  struct Build {
    std::vector<std::int64_t> version;
    std::string id;
  };

  chaperone::Backtracer backtracer_;
  std::map<std::string, Build> builds_;
};

// As a model has it: without a library's version, or the mark of a file that has been replaced.
std::string moduleName(std::string file, const Names& names);

}  // namespace anomaly
