// Arg's functions on the steps of a lookup.

#include <fmt/format.h>

#include "runtime/spec/session.h"

namespace chaperone::spec {
namespace {

const Content& walked(const Arg& path) {
  const Source& source = *path.source();
  const bool isWalked = source.form == Source::Form::Fixed && contentOf(source).walk;
  return contentOf(isWalked ? source : *path.walk().source());
}

}  // namespace

Arg Arg::parent() const {
  const Content& own = contentOf(*source_);
  const bool isKnown = own.step != nullptr && own.step->directory.exists;
  return Arg(source_->session->addFixed(
      fileContent(dirName(own.text), isKnown ? std::optional(own.step->directory) : std::nullopt)));
}

Arg Arg::walk() const { return Arg(source_->session->addFixed(walkOf(*source_))); }

std::vector<Arg> Arg::steps() const {
  const std::shared_ptr<const Walk>& whole = walked(*this).walk;
  std::vector<Arg> steps;
  for (const WalkStep& step : whole->steps) {
    Content content = fileContent(step.path, step.facts);
    content.walk = whole;
    content.step = &step;
    steps.emplace_back(source_->session->addFixed(std::move(content)));
  }
  return steps;
}

const Walk& Arg::lookup() const { return *walked(*this).walk; }

const WalkStep& Arg::step() const { return *walked(*this).step; }

Arg Arg::destination() const {
  const WalkStep& own = step();
  return own.isFollowed ? Arg(source_->session->addFixed(
                              fileContent(own.destination.path, own.destination.facts)))
                        : *this;
}

std::string fileIdentity(const Arg& path) {
  const FileFacts facts = path.facts();
  return facts.exists ? fmt::format("{}:{}", facts.device, facts.inode) : "";
}

}  // namespace chaperone::spec
