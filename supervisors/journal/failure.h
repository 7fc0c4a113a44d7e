#pragma once

#include <cerrno>
#include <cstring>
#include <string>

#include "chaperone/errors.h"

namespace journal {

// A call of our own has failed.
class Failure : public chaperone::Error {
 public:
  explicit Failure(const std::string& attempt, int code = errno)
      : Error("cannot " + attempt + ": " + std::strerror(code)), code_(code) {}

  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

// For a result that is negative on failure.
template <class Result>
Result must(Result result, const char* attempt) {
  if (result < 0) {
    throw Failure(attempt);
  }
  return result;
}

}  // namespace journal
