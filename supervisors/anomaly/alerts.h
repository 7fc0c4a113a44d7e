#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "behaviour.h"
#include "chaperone/rt_ifc.h"

namespace anomaly {

// The alerts of one run. Each is told once, and counted after that.
class Alerts {
 public:
  // What makes two alerts the same.
  std::string keyOf(const Step& step, const Novelty& novelty, const Names& names);

  // `place` and `before` are in words.
  static std::string explain(const Step& step, const Novelty& novelty, const std::string& place,
                             const std::string& before);

  // False if it is new, and must be added.
  bool countRepeat(const std::string& key);
  void add(const std::string& key, const std::string& message) { known_[key] = {message}; }

  void reportRepeats(chaperone::RtIfc& runtime) const;

 private:
  struct Known {
    std::string message;
    std::uint64_t repeats = 0;
  };

  std::map<std::string, Known> known_;
  std::map<std::string, std::set<std::string>> subjects_;  // told of each new place or program
  std::uint64_t beyondLimit_ = 0;
};

}  // namespace anomaly
