#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "chaperone/descriptor.h"
#include "judge.h"
#include "profile_writer.h"
#include "question.h"

namespace confine {

// --ask: defers a call that would be denied, and has it judged again once there is an answer.
class Asker {
 public:
  // `profile` may be empty. Throws Error.
  Asker(const chaperone::Setup& setup, std::unique_ptr<Respondent> respondent, std::string profile);

  // Both are true if they have deferred the call: the first before its verdict, the second after.
  bool shieldsQuestion(CallContext& context);
  bool asksAbout(CallContext& context);

  void onReadable(chaperone::RtIfc& runtime, Sandbox& sandbox, int fd);
  void noteProcess(int pid);

  // The command has ended, and its terminal is no longer ours to use. All later answers are no.
  void close(chaperone::RtIfc& runtime);

 private:
  void begin(const CallContext& context);
  void finish(chaperone::RtIfc& runtime);
  void obey(chaperone::RtIfc& runtime, Sandbox& sandbox, const Question& question, Answer answer);
  void addRule(Sandbox& sandbox, const Rule& rule) const;
  [[nodiscard]] std::vector<std::string> placesOf(const std::vector<Rule>& rules) const;

  std::unique_ptr<Respondent> respondent_;
  std::string start_;
  std::string profile_;
  std::optional<ProfileWriter> writer_;
  chaperone::Descriptor ticks_;
  std::optional<Question> open_;
  std::vector<std::string> places_;  // where its rules led when it was asked
  std::set<int> waiting_;
  std::set<std::string> refused_;
};

}  // namespace confine
