#pragma once

#include <map>
#include <string>

#include "../store.h"

namespace journal {

// Gives a removed file its name again.
class Revival {
 public:
  // Before undo changes anything, since that would make files look like later work.
  explicit Revival(const Store& store);

  // Its contents and attributes may still have to be restored. False if it is a file of its own
  // now, apart from names that it had. Throws Failure.
  [[nodiscard]] bool bringBack(Id node, const std::string& path) const;

 private:
  [[nodiscard]] bool hasUnknownNames(const File& file) const;
  [[nodiscard]] bool linkToKnownName(const File& file, const std::string& path) const;

  const Store* store_;
  std::multimap<Id, std::string> otherNames_;  // by file
};

}  // namespace journal
