#include "runtime/spec/session.h"

#include <ranges>
#include <utility>

namespace chaperone::spec {

void Session::begin(SpecSupervisor& running) {
  supervisor = &running;
  locks = false;
  hasMadeCall = false;
  sources.clear();
  openFiles.clear();
  keepChanges();
  arguments = {};
}

void Session::keepChanges() {
  undoings.clear();
  changedVariables.clear();
}

void Session::undoChanges() {
  const std::vector<std::function<void()>> all = std::exchange(undoings, {});
  for (const auto& undo : std::views::reverse(all)) {
    undo();
  }
  keepChanges();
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

std::vector<Arg> Session::recall(const std::string& key,
                                 const std::function<std::vector<Content>()>& find) {
  auto& findings = atEntry[supervisor->tid()].findings;
  const auto known = findings.find(key);
  if (!supervisor->call().hasResult() &&
      (known == findings.end() || known->second.foundAt != changes)) {
    findings[key] = {changes, find()};
  }
  std::vector<Arg> values;
  for (const Content& value : findings[key].values) {
    values.emplace_back(addFixed(value));
  }
  return values;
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
