#pragma once

#include <map>
#include <string>
#include <vector>

namespace lifetime {

// Over bytes, in milliseconds.
struct Times {
  double bytes = 0;
  double sum = 0;
  double squares = 0;

  void operator+=(const Times& more);

  // In seconds; 0 if there are no bytes.
  [[nodiscard]] double mean() const;
  [[nodiscard]] double deviation() const;
};

struct Sums {
  double allocated = 0;
  double blocks = 0;
  Times ideal;      // of the bytes that were written
  Times secure;     // of those that were then freed
  Times lingering;  // from the last read to the free, or to the process's end

  void operator+=(const Sums& more);
};

// Of all the command's processes.
struct Measurement {
  double seconds = 0;
  int processes = 0;
  Sums total;
  Times natural;                                   // of the freed bytes that were then overwritten
  std::map<std::vector<std::string>, Sums> sites;  // by their frames

  // Adds what the tool wrote for one process, unless that was killed meanwhile.
  void read(const std::string& file);
};

}  // namespace lifetime
