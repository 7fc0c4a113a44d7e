#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/rt_ifc.h"
#include "denial.h"

namespace confine {

enum class Answer : std::uint8_t { No, Once, Run, Always };

// What --ask wants to know about one call.
struct Question {
  int pid = 0;
  int tid = 0;
  std::string program;
  chaperone::Sys call{};
  std::vector<Denial> denials;
  std::vector<Rule> rules;  // that Run and Always add; with none, Run waives just these denials
  std::string profile;      // empty if Always is not offered

  // Without repeats.
  [[nodiscard]] std::vector<std::string> messages() const {
    std::vector<std::string> all;
    for (const Denial& denial : denials) {
      if (all.empty() || all.back() != denial.message) {
        all.push_back(denial.message);
      }
    }
    return all;
  }
};

// Somebody who answers questions, one at a time.
class Respondent {
 public:
  Respondent() = default;
  Respondent(const Respondent&) = delete;
  Respondent(Respondent&&) = delete;
  Respondent& operator=(const Respondent&) = delete;
  Respondent& operator=(Respondent&&) = delete;
  virtual ~Respondent() = default;

  // At the entry of the call. Throws Error.
  virtual void begin(chaperone::RtIfc& runtime, const Question& question) = 0;

  // After input on a descriptor that it watches, or else ten times a second.
  virtual std::optional<Answer> advance(chaperone::RtIfc& runtime, bool hasInput) = 0;

  // With an answer or without.
  virtual void end(chaperone::RtIfc& runtime) = 0;

  // Whether another call must wait while a question is open.
  [[nodiscard]] virtual bool isDisturbedBy(chaperone::RtIfc& /*runtime*/,
                                           const chaperone::Call& /*call*/) const {
    return false;
  }
  virtual void noteProcess(int /*pid*/) {}
};

}  // namespace confine
