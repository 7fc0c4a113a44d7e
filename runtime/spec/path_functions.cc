// SpecSupervisor's functions on paths and addresses.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "runtime/spec/session.h"

namespace chaperone::spec {
namespace {

template <class Test>
bool anyItem(const Table& table, Test test) {
  return std::ranges::any_of(table.items(), test, &Item::text);
}

template <class Test>
bool anyMeaning(const Session& session, const std::string& name, Test test) {
  const auto holds = [&](const Meaning& meaning) {
    return !meaning.entry.empty() && (test(meaning.followed) || test(meaning.entry));
  };
  const Meaning* pinned = session.names.pinnedMeaning(name);
  return pinned != nullptr ? holds(*pinned) : holds(session.resolve(name));
}

}  // namespace

void SpecSupervisor::pin(Setup& setup, Use use, std::string_view text) {
  if (text.empty()) {
    return;
  }
  switch (use) {
    case Use::Name:
      return session_->names.pinName(std::string(text));
    case Use::Glob:
      return session_->names.pinGlob(std::string(text));
    case Use::Network:
      std::ignore = SocketAddress().isInNetwork(text);
      return;
    case Use::Supervisor:
      return setup.preload(text);
  }
}

void SpecSupervisor::pin(Setup& setup, Use use, const Table& texts) {
  for (const Item& item : texts.items()) {
    pin(setup, use, item.text);
  }
}

// No error, since the program may be about to make it.
void SpecSupervisor::expectDirectory(Setup& setup, std::string_view parameter,
                                     const std::string& name) {
  const Meaning* meaning = session_->names.pinnedMeaning(name);
  if (meaning != nullptr && ::access(meaning->followed.c_str(), F_OK) != 0 && errno == ENOENT) {
    setup.warn(fmt::format("parameter '{}' names '{}', which does not exist; check its spelling",
                           parameter, name));
  }
}

void SpecSupervisor::expectDirectory(Setup& setup, std::string_view parameter, const Table& names) {
  for (const Item& item : names.items()) {
    expectDirectory(setup, parameter, item.text);
  }
}

const RtIfc& SpecSupervisor::caller() const { return *session_->supervisor; }

Arg SpecSupervisor::fixed(Int number) { return Arg(session_->addFixed({.number = number})); }

Arg SpecSupervisor::fixed(const std::string& text) {
  return Arg(session_->addFixed({.text = text}));
}

Arg SpecSupervisor::namedPath(const std::string& name) {
  return Arg(session_->addFixed(session_->findPath(name)));
}

Arg SpecSupervisor::walkedPath(const std::string& name) {
  return Arg(session_->addFixed(walkedContent(caller().walk(name), name)));
}

Arg SpecSupervisor::pathOfDescriptor(Int fd) { return fixed(fd).descriptorPath(); }

bool SpecSupervisor::isWritable(const Arg& fd) {
  return isOpenForWriting(descriptorIn(*fd.source()));
}

Int SpecSupervisor::flagsOf(const Arg& fd) {
  return descriptorState(descriptorIn(*fd.source())).flags;
}

Arg SpecSupervisor::executablePath() {
  const bool isRunning = session_->supervisor == this || !program_;
  return Arg(
      session_->addFixed(fileContent(isRunning ? caller().executable() : *program_, std::nullopt)));
}

bool SpecSupervisor::isNamed(const Arg& path, const std::string& name) {
  const std::string& text = contentOf(*path.source()).text;
  // A descriptor's "pipe:[42]", or "" for no file at all, is no name to resolve.
  return (!text.starts_with('/') && text == name) ||
         anyMeaning(*session_, name, [&](const std::string& meant) { return text == meant; });
}

bool SpecSupervisor::isInDir(const Arg& path, const std::string& directory) {
  const std::string& text = contentOf(*path.source()).text;
  return anyMeaning(*session_, directory,
                    [&](const std::string& meant) { return isWithin(text, meant); });
}

bool SpecSupervisor::isInDir(const Arg& path, const Table& directories) {
  return anyItem(directories, [&](const std::string& one) { return isInDir(path, one); });
}

bool SpecSupervisor::matches(const Arg& path, const std::string& pattern) {
  constexpr std::string_view kSelf = "/proc/self/";
  return session_->names.matches(pattern.starts_with(kSelf)
                                     ? caller().resolve(kSelf) + '/' + pattern.substr(kSelf.size())
                                     : pattern,
                                 contentOf(*path.source()).text);
}

bool SpecSupervisor::matches(const Arg& path, const Table& patterns) {
  return anyItem(patterns, [&](const std::string& one) { return matches(path, one); });
}

bool SpecSupervisor::isInNet(const Arg& address, const std::string& block) {
  return !block.empty() && address.socketAddress().isInNetwork(block);
}

bool SpecSupervisor::isInNet(const Arg& address, const Table& blocks) {
  return anyItem(blocks, [&](const std::string& one) { return isInNet(address, one); });
}

}  // namespace chaperone::spec
