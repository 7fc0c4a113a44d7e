#include "alerts.h"

namespace anomaly {

using namespace chaperone;

std::string Alerts::keyOf(const Step& step, const Novelty& novelty, const Names& names) {
  constexpr std::size_t kMostSubjects = 10;
  std::string key = step.program;
  if (novelty.kind != Novelty::Kind::Program) {
    key += '\0' + step.state.call + '\0' + (step.hasStalePlace ? "" : step.state.place);
  }
  if (novelty.argument != nullptr) {
    return key + '\0' + novelty.argument->use + shapeOf(*novelty.argument, names);
  }
  if (novelty.kind == Novelty::Kind::Order && step.before) {
    return key + '\0' + step.before->call + step.before->place;
  }
  // What a new place or program does is worth telling too, but for the loading of its libraries.
  const Argument* first = step.arguments.empty() ? nullptr : &step.arguments.front();
  const std::string_view use = first != nullptr ? first->use : "";
  if (first == nullptr || use == "with" ||
      ((use == "read" || use == "map") &&
       (first->text.starts_with("/usr/") || first->text == "/etc/ld.so.cache"))) {
    return key;
  }
  key.append(1, '\0').append(use);
  const std::string subject = shapeOf(*first, names);
  std::set<std::string>& told = subjects_[key];
  if (told.size() < kMostSubjects) {
    told.insert(subject);
  }
  return told.contains(subject) ? key + subject : key;
}

std::string Alerts::explain(const Step& step, const Novelty& novelty, const std::string& place,
                            const std::string& before) {
  std::string news = "new order: this call never came next";
  if (novelty.kind == Novelty::Kind::Program) {
    news = "new program: the model does not have " + step.program;
  } else if (novelty.kind == Novelty::Kind::Place) {
    news = "new place: no " + step.state.call + " was ever made from here";
  } else if (novelty.argument != nullptr) {
    news = "new argument: this place never had '" +
           (novelty.argument->use + (" " + novelty.argument->text)) + "'";
  }
  return news + "; in " + place + "; after " + before;
}

bool Alerts::countRepeat(const std::string& key) {
  // A hostile program must not fill the monitor's memory.
  constexpr std::size_t kMostAlerts = 10'000;
  if (const auto found = known_.find(key); found != known_.end()) {
    ++found->second.repeats;
    return true;
  }
  beyondLimit_ += known_.size() >= kMostAlerts ? 1 : 0;
  return beyondLimit_ > 0;
}

void Alerts::reportRepeats(RtIfc& runtime) const {
  for (const auto& [key, alert] : known_) {
    if (alert.repeats > 0) {
      runtime.report({.message = toText(alert.repeats) + " more of: " + alert.message,
                      .details = {{"repeats", unsignedValue(alert.repeats)}}});
    }
  }
  if (beyondLimit_ > 0) {
    runtime.log("{} further alerts were not told apart, after the first 10,000", beyondLimit_);
  }
}

}  // namespace anomaly
