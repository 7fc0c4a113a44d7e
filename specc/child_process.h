#pragma once

#include <string>
#include <vector>

namespace chaperone::specc {

// A program that runs with no input and with default signals, and is waited for.
class ChildProcess {
 public:
  // `output` becomes its standard output; `directory`, unless empty, its working directory. Throws
  // Error.
  ChildProcess(std::vector<std::string> argv, int output, const std::string& directory = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { wait(); }

  // Whether it succeeded.
  bool wait();

 private:
  int pid_ = 0;
};

}  // namespace chaperone::specc
