#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <string>
#include <vector>

namespace confine {

// The command's home and temporary directory, which last as long as this object.
class PrivateDirectory {
 public:
  // It is removed, so it has a name under which nobody would save a file.
  static constexpr const char* kTemporary = ".tmpdir";

  // What the command takes for /tmp and /dev/shm.
  static constexpr const char* kSlashTmp = ".slash-tmp";
  static constexpr const char* kDevShm = ".dev-shm";

  PrivateDirectory();  // throws Error
  PrivateDirectory(const PrivateDirectory&) = delete;
  PrivateDirectory& operator=(const PrivateDirectory&) = delete;
  ~PrivateDirectory();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string temporary() const { return path_ + '/' + kTemporary; }

  // A directory of this name, unless there is one.
  void makeInner(const char* name) const;

  // For what we have put there, innermost first: it is none of the command's output.
  void noteOwnEntry(std::string name);

  // Writes such a file, and returns its path. Throws Error.
  std::string addOwnFile(const std::string& name, const std::string& text, mode_t mode = S_IRUSR);

  // If the command may move the user's files, even its temporary directory may come to hold one.
  void expectOldFiles() { mayGetOldFiles_ = true; }

  // Once the tree has ended: removes caches and temporary files, and keeps all else for a week.
  // Returns what the user must be told, if anything.
  [[nodiscard]] std::string close();

 private:
  struct OwnEntry {
    std::string name;
    int fd;  // so that no other file can get its inode number
  };

  std::string clearAway();

  std::string path_;
  int fd_ = -1;
  statx_timestamp start_{};  // by the clock of files
  bool mayGetOldFiles_ = false;
  std::vector<OwnEntry> ownEntries_;
};

// The innermost part of `path` that is named as the private directory of any run is; or "".
std::string privateDirectoryAround(std::string path);

}  // namespace confine
