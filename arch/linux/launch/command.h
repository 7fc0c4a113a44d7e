#pragma once

#include <string>
#include <vector>

#include "chaperone/errors.h"

namespace chaperone {

// The command cannot be found or run.
class CommandError : public Error {
 public:
  CommandError(const std::string& name, int error);

  // 127 or 126, as with env(1).
  [[nodiscard]] int exitStatus() const { return exitStatus_; }

 private:
  int exitStatus_;
};

// The program that the user asked for, found as execvp(3) would find it. The search comes first
// so that supervisors see one exec, and a command that is missing starts nothing.
class Command {
 public:
  // Throws CommandError.
  explicit Command(std::vector<std::string> words);

  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }
  [[nodiscard]] const std::string& file() const { return file_; }

  // Throws CommandError.
  [[noreturn]] void exec() const;

 private:
  std::vector<std::string> words_;
  std::string file_;
};

}  // namespace chaperone
