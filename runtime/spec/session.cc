#include "runtime/spec/session.h"

namespace chaperone::spec {

void Session::begin(SpecSupervisor& running) {
  supervisor = &running;
  locks = false;
  hasMadeCall = false;
  sources.clear();
  arguments = {};
}

const Source& Session::addFixed(Content content) {
  return add({.session = this, .form = Source::Form::Fixed, .content = std::move(content)});
}

const Source& Session::argument(std::size_t position) {
  const Source*& known = arguments.at(position);
  if (known == nullptr) {
    known = &add({.session = this, .form = Source::Form::Argument, .index = position});
  }
  return *known;
}

Meaning Session::resolve(const std::string& name) const {
  if (names.dependsOnProcess(name)) {
    return {supervisor->resolve(name, true), supervisor->resolve(name, false)};
  }
  return names.meaningNow(name);
}

Content Session::findPath(const std::string& name) const {
  Meaning meaning = resolve(name);
  return {.text = std::move(meaning.followed), .raw = name, .entry = std::move(meaning.entry)};
}

Content Session::findDescriptor(int fd) const {
  const OpenFile file = supervisor->descriptor(fd);
  return {.text = file.path, .entry = file.path, .facts = file.facts, .entryFacts = file.facts};
}

}  // namespace chaperone::spec
