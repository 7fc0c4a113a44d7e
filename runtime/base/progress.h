#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace chaperone {

// A line on standard error that tells how far a long job has come. It shows only on a terminal, and
// only once the job has lasted a while.
class Progress {
 public:
  // Without a `total`, it counts where it would give a share.
  Progress(std::string job, std::uint64_t total);
  Progress(const Progress&) = delete;
  Progress(Progress&&) = delete;
  Progress& operator=(const Progress&) = delete;
  Progress& operator=(Progress&&) = delete;
  ~Progress() { erase(); }

  void show(std::uint64_t done);
  void erase();  // before any other output

 private:
  std::string job_;
  std::uint64_t total_;
  bool hasTerminal_;
  bool isShown_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace chaperone
