#pragma once

#include <string>
#include <vector>

namespace confine {

// The command's home and temporary directory, which last as long as this object.
class PrivateDirectory {
 public:
  PrivateDirectory();  // throws Error
  PrivateDirectory(const PrivateDirectory&) = delete;
  PrivateDirectory& operator=(const PrivateDirectory&) = delete;
  ~PrivateDirectory() { remove(); }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string temporary() const { return path_ + "/tmp"; }

  // What is in it that looks like output, not like settings, caches or temporary files.
  [[nodiscard]] std::vector<std::string> visibleEntries() const;

  // Whatever the command has made of it. False if something remains.
  bool remove();

 private:
  std::string path_;
  int fd_ = -1;
};

}  // namespace confine
