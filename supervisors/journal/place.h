#pragma once

#include <optional>
#include <string>

#include "chaperone/descriptor.h"
#include "history.h"

namespace journal {

// A spot on the disk. The way there follows no symbolic link and may be of any length, so nothing
// that the command has left can lead us elsewhere.
class Place {
 public:
  Place(const History& history, const Spot& spot);

  // For calls that follow no link in the last place. It lasts as long as this object. Throws
  // Failure if the directory cannot be reached.
  [[nodiscard]] std::string path() const;

  // Nothing if there is no such file. Throws Failure if we cannot tell.
  [[nodiscard]] std::optional<Status> status() const;

 private:
  chaperone::Descriptor directory_;
  int error_ = 0;
  std::string name_;
};

std::optional<Status> statusOf(const std::string& path);  // as Place::status()

}  // namespace journal
