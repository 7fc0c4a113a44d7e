#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "../store.h"

namespace journal {

// Gives a removed file its name again.
class Revival {
 public:
  explicit Revival(const Store& store) : store_(&store) {}

  // Its contents and attributes may still have to be restored. Throws Failure.
  void bringBack(Id node, const std::string& path);

 private:
  [[nodiscard]] bool linkToKnownName(const File& file, const std::string& path) const;
  bool linkToOtherName(const File& file, const std::string& path);

  const Store* store_;

  // Of files with several names below the run's directory, by device and inode; read on first use.
  std::optional<std::map<std::pair<std::uint64_t, std::uint64_t>, std::string>> otherNames_;
};

}  // namespace journal
