// Arg and Rows.

#include <fmt/format.h>
#include <sys/stat.h>

#include "chaperone/errors.h"
#include "runtime/base/file_status.h"
#include "runtime/spec/session.h"

namespace chaperone::spec {
namespace {

using Form = Source::Form;

Arg derive(const Source* base, Form form) {
  return Arg(base->session->add({base->session, form, base}));
}

std::size_t checkedIndex(const std::vector<std::string>& strings, Int index) {
  if (index < 0 || static_cast<std::size_t>(index) >= strings.size()) {
    throw Error(fmt::format("there is no string {} in a list of {}", index, strings.size()));
  }
  return static_cast<std::size_t>(index);
}

// The name is resolved already, so a link in its last place is the file that is meant.
FileFacts factsNow(const std::string& path) {
  struct stat status{};
  const bool exists = path.starts_with('/') && ::lstat(path.c_str(), &status) == 0;
  return exists ? factsOf(status) : FileFacts{};
}

FileFacts factsOfExisting(const Arg& path) {
  const FileFacts facts = path.facts();
  if (!facts.exists) {
    throw Error(fmt::format("'{}' does not exist; test exists() first", path.text()));
  }
  return facts;
}

}  // namespace

RtIfc& Arg::supervisor() const { return *source_->session->supervisor; }

Int Arg::number() const { return numberOf(*source_); }

std::string Arg::text() const { return contentOf(*source_).text; }

Int Arg::size() const { return sizeOf(*source_); }

bool Arg::isNull() const { return spec::isNull(*source_); }

void Arg::setNumber(Int number) const { write(*source_, {.number = number}); }

void Arg::setText(const std::string& text) const { write(*source_, {.text = text}); }

std::string Arg::raw() const { return contentOf(*source_).raw; }

Arg Arg::entry() const { return derive(source_, Form::Entry); }

FileFacts Arg::facts() const {
  const Content& content = contentOf(*source_);
  if (content.facts) {
    return *content.facts;
  }
  const auto& move = source_->session->move;
  const bool isYetToCome = move && isWithin(content.text, move->second);
  return factsNow(isYetToCome ? move->first + content.text.substr(move->second.size())
                              : content.text);
}

std::string Arg::bytes(Int size) const {
  if (source_->form != Form::Argument || size < 0) {
    throw Error("bytes() takes a pointer of the current call, and a size that is not negative");
  }
  auto buffer = supervisor().call().arg<Buffer>(source_->index);
  if (source_->session->locks && buffer.info().direction == Direction::In) {
    buffer.lockVal(static_cast<std::size_t>(size));
  }
  return std::string(buffer.get(static_cast<std::size_t>(size)));
}

std::vector<std::string> Arg::strings() const { return contentOf(*source_).strings; }

std::string Arg::element(Int index) const {
  const std::vector<std::string>& list = contentOf(*source_).strings;
  return list[checkedIndex(list, index)];
}

void Arg::setElement(Int index, const std::string& text) const {
  Content content{.strings = strings()};
  content.strings[checkedIndex(content.strings, index)] = text;
  write(*source_, content);
}

void Arg::addElement(const std::string& text) const {
  Content content{.strings = strings()};
  content.strings.push_back(text);
  write(*source_, content);
}

void Arg::removeElement(Int index) const {
  Content content{.strings = strings()};
  std::ignore = checkedIndex(content.strings, index);
  content.strings.erase(content.strings.begin() + index);
  write(*source_, content);
}

SocketAddress Arg::socketAddress() const { return SocketAddress(contentOf(*source_).bytes); }

std::string Arg::host() const {
  const std::optional<std::string> host = socketAddress().host();
  const bool isMapped = host && host->starts_with("::ffff:") && !text().starts_with('[');
  return isMapped ? host->substr(host->rfind(':') + 1) : host.value_or("");
}

Arg Arg::socketPath() const { return derive(source_, Form::SocketPath); }

Arg Arg::peer() const { return derive(source_, Form::Peer); }

Arg Arg::data() const { return derive(source_, Form::Data); }

Arg Arg::descriptorPath() const { return derive(source_, Form::DescriptorPath); }

Arg Arg::localAddress() const { return derive(source_, Form::LocalAddress); }

Arg Arg::linkTarget() const { return derive(source_, Form::LinkTarget); }

Arg Arg::field(std::size_t offset, std::size_t size, bool isSigned) const {
  Session* session = source_->session;
  return Arg(session->add({session, Form::Field, source_, offset, size, isSigned}));
}

Arg Arg::textField(std::size_t offset, std::size_t size) const {
  Session* session = source_->session;
  return Arg(session->add({session, Form::TextField, source_, offset, size}));
}

Int ownerOf(const Arg& path) { return factsOfExisting(path).owner; }

Int groupOf(const Arg& path) { return factsOfExisting(path).group; }

Int fileType(const Arg& path) { return path.facts().mode & S_IFMT; }

Rows::Rows() = default;

Rows::~Rows() = default;

void Rows::add(std::initializer_list<Binding> bindings) {
  Row& row = rows_.emplace_back();
  for (const Binding& binding : bindings) {
    row.at(binding.slot) = binding.value;
  }
}

}  // namespace chaperone::spec
