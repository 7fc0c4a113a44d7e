#pragma once

#include <stdexcept>
#include <string>

#include "chaperone/api.h"

namespace chaperone {

// Chaperone's or a supervisor's own failure. The text is one line that names the thing, the
// cause and the way out.
class CHAPERONE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An argument cannot be read, resolved or locked. A handler need not catch this: if its
// supervisor confines, the call fails with code(), so it is never waved through.
class CHAPERONE_API ArgumentError : public Error {
 public:
  enum class Blame : bool {
    Program,  // the kernel would refuse it too, as with an unmapped pointer
    Monitor,  // a limit of ours, which the user must be told about
  };

  ArgumentError(int code, Blame blame, const std::string& what)
      : Error(what), code_(code), blame_(blame) {}

  [[nodiscard]] int code() const { return code_; }
  [[nodiscard]] Blame blame() const { return blame_; }

 private:
  int code_;
  Blame blame_;
};

}  // namespace chaperone
