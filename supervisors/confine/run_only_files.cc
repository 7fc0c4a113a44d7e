#include "run_only_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "paths.h"

namespace confine {

class RunOnlyFiles::Loan {
 public:
  explicit Loan(const std::string& path)
      : fd_(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (isLent_) {
      std::ignore = setReadable(false);
    }
    ::close(fd_);
  }

  bool lend() { return isLent_ = setReadable(true); }

  [[nodiscard]] bool isFor(const struct stat& file) const {
    struct stat own{};
    return ::fstat(fd_, &own) == 0 && own.st_dev == file.st_dev && own.st_ino == file.st_ino;
  }

 private:
  // A chmod can cost a file its set-gid bit.
  [[nodiscard]] bool setReadable(bool isReadable) const {
    struct stat file{};
    return ::fstat(fd_, &file) == 0 && S_ISREG(file.st_mode) && (file.st_mode & S_ISGID) == 0 &&
           ::chmod(("/proc/self/fd/" + std::to_string(fd_)).c_str(),
                   (file.st_mode & ALLPERMS & ~mode_t{S_IRUSR}) | (isReadable ? S_IRUSR : 0)) == 0;
  }

  int fd_;
  bool isLent_ = false;
};

RunOnlyFiles::Sight RunOnlyFiles::prepare(int pid, int tid, const std::string& path) {
  const bool isReadable = ::access(path.c_str(), R_OK) == 0;
  const auto file = isReadable && loans_.empty() ? std::nullopt : statusOf(path);
  if (!file || !S_ISREG(file->st_mode)) {
    return Sight::Ours;
  }
  for (const auto& [thread, loan] : loans_) {
    if (loan->isFor(*file)) {
      loans_[{pid, tid}] = loan;
      return Sight::Ours;
    }
  }
  if (isReadable || ::access(path.c_str(), X_OK) != 0) {
    return Sight::Ours;
  }
  if (file->st_uid != ::geteuid()) {
    return ::access(path.c_str(), W_OK) != 0 ? Sight::Trusted : Sight::Ours;
  }
  if (auto loan = std::make_shared<Loan>(path); loan->lend()) {
    loans_[{pid, tid}] = std::move(loan);
    return Sight::Ours;
  }
  return errno == EROFS ? Sight::Trusted : Sight::Ours;
}

void RunOnlyFiles::endLoans(int pid) {
  loans_.erase(loans_.lower_bound({pid, 0}), loans_.lower_bound({pid + 1, 0}));
}

}  // namespace confine
