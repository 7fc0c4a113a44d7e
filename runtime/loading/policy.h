#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chaperone/glob.h"
#include "runtime/backend/backend.h"
#include "runtime/loading/blueprint.h"
#include "runtime/loading/catalog.h"

namespace chaperone {

// Which supervisors watch which process.
struct Policy {
  struct Mapping {
    Glob executable;
    const Blueprint* supervisor;
  };

  std::vector<const Blueprint*> stack;   // on every process, in this order
  std::vector<Mapping> mappings;         // the first match runs after the stack
  std::vector<const Blueprint*> guards;  // the backend's own rules, which run last

  std::vector<std::string> warnings;  // about the mapping file
  bool reportsStops = false;

  // Adds the rules of a mapping file. Throws an Error that names the line.
  void addMappings(const std::string& file, Catalog& catalog);

  [[nodiscard]] const Blueprint* mappedTo(std::string_view executable) const;

  // The first supervisor whose role is Confine, or null.
  [[nodiscard]] const Blueprint* findConfining() const;
  [[nodiscard]] Demands demands() const;
};

}  // namespace chaperone
