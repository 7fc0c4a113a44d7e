#include "runtime/spec/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "chaperone/errors.h"
#include "runtime/backend/program_memory.h"
#include "runtime/call/name_lookup.h"
#include "runtime/spec/session.h"
#include "runtime/spec/transfers.h"

namespace chaperone::spec {
namespace {

using Form = Source::Form;

Call callOf(const Source& source) { return source.session->supervisor->call(); }

const Source& rootOf(const Source& source) {
  return source.base != nullptr ? rootOf(*source.base) : source;
}

bool isLive(const Source& source) { return rootOf(source).form == Form::Argument; }

ArgKind kindOf(const Source& argument) {
  return argument.index == kMaxArgs ? ArgKind::Integer
                                    : callOf(argument).info().args[argument.index].kind;
}

template <class T>
T handle(const Source& argument) {
  return callOf(argument).arg<T>(argument.index);
}

Integer integerOf(const Source& argument) {
  return argument.index == kMaxArgs ? callOf(argument).result() : handle<Integer>(argument);
}

template <class T>
T locked(const Source& source, T argument) {
  if (source.session->locks && argument.info().direction == Direction::In) {
    argument.lockVal();
  }
  return argument;
}

// `source` is a live SockAddr, or a Message or its peer.
SockAddr addressOf(const Source& source) {
  const Source& root = rootOf(source);
  return kindOf(root) == ArgKind::Message ? handle<Message>(root).peer() : handle<SockAddr>(root);
}

// `source` is a live IoVector, or a Message or its data.
IoVector vectorOf(const Source& source) {
  const Source& root = rootOf(source);
  return kindOf(root) == ArgKind::Message ? handle<Message>(root).data() : handle<IoVector>(root);
}

bool isLiveAddress(const Source& source) {
  return isLive(source) && (source.form == Form::Peer ||
                            (source.form == Form::Argument && kindOf(source) == ArgKind::SockAddr));
}

Content addressContent(const SocketAddress& address, std::string path = {}) {
  // An IPv4-mapped address reaches the IPv4 host, so a rule must see it as that.
  constexpr std::string_view kMapped = "[::ffff:";
  std::string text = address.text();
  if (text.starts_with(kMapped) && text.find('.') != std::string::npos) {
    text.erase(text.find(']'), 1).erase(0, kMapped.size());
  }
  return {.text = std::move(text), .entry = std::move(path), .bytes = address.bytes()};
}

std::string pointerText(const Source& argument) {
  return fmt::format("{:#x}", static_cast<std::uint64_t>(callOf(argument).value(argument.index)));
}

Content readArgument(const Source& source) {
  switch (kindOf(source)) {
    case ArgKind::Integer:
      return {.number = integerOf(source).get()};
    case ArgKind::CharPtr:
      return {.text = locked(source, handle<CharPtr>(source)).get()};
    case ArgKind::Path: {
      const Path path = locked(source, handle<Path>(source));
      return {.text = path.resolved(),
              .raw = path.get(),
              .entry = path.entry(),
              .facts = path.facts(),
              .entryFacts = path.entryFacts()};
    }
    case ArgKind::Buffer:
      if (const auto buffer = handle<Buffer>(source); buffer.info().length != Length::Unknown) {
        return {.text = std::string(locked(source, buffer).get())};
      }
      return {.text = pointerText(source)};
    case ArgKind::IoVector:
    case ArgKind::Message:
      return {.text = std::string(locked(source, vectorOf(source)).get())};
    case ArgKind::SockAddr:
      return addressContent(locked(source, addressOf(source)).get());
    case ArgKind::StringArray: {
      const auto& strings = locked(source, handle<StringArray>(source)).get();
      return {.text = fmt::to_string(fmt::join(strings, " ")), .strings = strings};
    }
    case ArgKind::Struct:
      break;
  }
  const AnyStruct value = locked(source, handle<AnyStruct>(source));
  std::string bytes(value.info().size, '\0');
  value.copyTo(bytes.data(), bytes.size());
  return {.text = pointerText(source), .bytes = std::move(bytes)};
}

Content readField(const Source& field) {
  const std::uint64_t bits = loadInteger(contentOf(*field.base).bytes, field.index, field.size);
  const std::size_t spare = field.isSigned ? 64 - (8 * field.size) : 0;
  return {.number = static_cast<Int>(bits << spare) >> spare};
}

Content readSocketPath(const Source& address) {
  const Content& content = contentOf(address);
  const std::string name = SocketAddress(content.bytes).unixPath().value_or("");
  std::string path = isLiveAddress(address) ? addressOf(address).path() : content.entry;
  if (address.form == Form::LocalAddress && name.starts_with('/')) {
    path = address.session->findPath(name).text;
  }
  return {.text = path, .raw = name, .entry = path};
}

Content readDescriptor(const Source& number) {
  Session& session = *number.session;
  if (number.form == Form::Argument && callOf(number).hasResult()) {
    const auto& files = session.atEntry[session.supervisor->tid()].files;
    if (const auto found = files.find(number.index); found != files.end()) {
      return found->second;
    }
  }
  const int fd = descriptorIn(number);
  if (number.form != Form::Argument || session.hasMadeCall) {
    return session.findDescriptor(fd);
  }
  // So that an offset and a size fit together while others append.
  const auto known = session.openFiles.find(fd);
  return known != session.openFiles.end() ? known->second
                                          : session.openFiles[fd] = session.findDescriptor(fd);
}

Content readLinkTarget(const Source& target) {
  const std::string& text = contentOf(target).text;
  Session& session = *target.session;
  const Content& link = contentOf(session.argument(callOf(target).info().args.size() - 1));
  Content content =
      session.findPath(text.starts_with('/') ? text : dirName(link.entry) + '/' + text);
  content.raw = text;
  return content;
}

Content read(const Source& source) {
  if (source.form == Form::Argument) {
    return readArgument(source);
  }
  const Source& base = *source.base;
  switch (source.form) {
    case Form::Entry: {
      Content content = contentOf(base);
      content.text = content.entry;
      content.facts = content.entryFacts;
      content.walk = nullptr;
      content.step = nullptr;
      return content;
    }
    case Form::Field:
      return readField(source);
    case Form::TextField: {
      const std::string text = contentOf(base).bytes.substr(source.index, source.size);
      return {.text = text.substr(0, text.find('\0'))};
    }
    case Form::Count:
      return {.number = countTransferred(*source.session)};
    case Form::Peer:
      return isLive(base) ? addressContent(locked(source, addressOf(base)).get())
                          : addressContent(SocketAddress(base.content->bytes), base.content->entry);
    case Form::SocketPath:
      return readSocketPath(base);
    case Form::DescriptorPath:
      return readDescriptor(base);
    case Form::LocalAddress:
      return addressContent(source.session->supervisor->localAddress(descriptorIn(base)));
    case Form::LinkTarget:
      return readLinkTarget(base);
    default:
      return {.text = contentOf(base).text};
  }
}

void writeArgument(const Source& source, const Content& content) {
  switch (kindOf(source)) {
    case ArgKind::Integer:
      return integerOf(source).set(content.number);
    case ArgKind::CharPtr:
      return handle<CharPtr>(source).set(content.text);
    case ArgKind::Path:
      return handle<Path>(source).set(content.text);
    case ArgKind::Buffer:
      return handle<Buffer>(source).set(content.text);
    case ArgKind::IoVector:
    case ArgKind::Message:
      return vectorOf(source).set(content.text);
    case ArgKind::SockAddr:
      return addressOf(source).set(SocketAddress::parse(content.text));
    case ArgKind::StringArray:
      return handle<StringArray>(source).set(content.strings);
    case ArgKind::Struct:
      return handle<AnyStruct>(source).copyFrom(content.bytes.data(), content.bytes.size());
  }
}

}  // namespace

Content fileContent(const std::string& path, std::optional<FileFacts> facts) {
  return {.text = path, .raw = path, .entry = path, .facts = facts, .entryFacts = facts};
}

int descriptorIn(const Source& number) {
  if (number.form == Form::Argument) {
    std::ignore = locked(number, integerOf(number)).path();
  }
  const Int fd = numberOf(number);
  return fd == static_cast<int>(fd) ? static_cast<int>(fd) : -1;
}

const Content& contentOf(const Source& source) {
  if (source.form != Form::Fixed && (!source.content || source.readAt != source.session->changes)) {
    source.content = read(source);
    source.readAt = source.session->changes;
  }
  return *source.content;
}

Int numberOf(const Source& source) {
  return source.form == Form::Argument ? integerOf(source).get() : contentOf(source).number;
}

Int sizeOf(const Source& source) {
  if (source.form == Form::Argument && kindOf(source) == ArgKind::Buffer) {
    std::ignore = callOf(source).value(source.index);  // so that a new length is checked again
    return static_cast<Int>(handle<Buffer>(source).size());
  }
  const Content& content = contentOf(source);
  if (!content.strings.empty()) {
    return static_cast<Int>(content.strings.size());
  }
  return static_cast<Int>(content.text.size());
}

bool isNull(const Source& source) {
  if (source.form == Form::Peer) {
    return contentOf(source).bytes.empty();
  }
  if (source.form == Form::Argument) {
    return kindOf(source) != ArgKind::Integer && callOf(source).value(source.index) == 0;
  }
  return source.form == Form::Fixed ? source.content->isNull : isNull(*source.base);
}

Content walkOf(const Source& path) {
  if (path.form == Form::Argument) {
    if (path.session->locks) {
      std::ignore = contentOf(path);
    }
    const auto argument = handle<Path>(path);
    return walkedContent(argument.walk(), argument.get());
  }
  const Content& content = contentOf(path);
  const RtIfc& runtime = *path.session->supervisor;
  if (path.form == Form::SocketPath && isLive(path)) {
    return walkedContent(runtime.walk(content.raw, callOf(path).id() != Sys::bind), content.raw);
  }
  if (path.form != Form::DescriptorPath && content.text.starts_with('/')) {
    return walkedContent(runtime.walk(content.text, false), content.text);
  }
  const FileFacts facts = content.facts.value_or(FileFacts{});
  return walkedContent({.end = {content.text, facts}, .entry = {content.text, facts}}, content.raw);
}

Content walkedContent(Walk walk, std::string raw) {
  auto kept = std::make_shared<const Walk>(std::move(walk));
  return {.text = kept->end.path,
          .raw = std::move(raw),
          .entry = kept->entry.path,
          .facts = kept->end.facts,
          .entryFacts = kept->entry.facts,
          .walk = kept,
          .step = &kept->end};
}

void write(const Source& source, const Content& content) {
  if (!isLive(source)) {
    throw Error("only an argument of the current call can be set");
  }
  switch (source.form) {
    case Form::Argument:
      writeArgument(source, content);
      break;
    case Form::Field: {
      Content whole = contentOf(*source.base);
      storeInteger(whole.bytes, source.index, source.size,
                   static_cast<std::uint64_t>(content.number));
      write(*source.base, whole);
      break;
    }
    case Form::TextField: {
      if (content.text.size() >= source.size) {
        throw Error(fmt::format("this member holds at most {} bytes", source.size - 1));
      }
      Content whole = contentOf(*source.base);
      whole.bytes.replace(source.index, source.size,
                          content.text + std::string(source.size - content.text.size(), '\0'));
      write(*source.base, whole);
      break;
    }
    case Form::Count:
      throw Error("the count of an event cannot be set; set the call's own argument");
    case Form::Peer:
      addressOf(source).set(SocketAddress::parse(content.text));
      break;
    case Form::DescriptorPath:
    case Form::LocalAddress:
      throw Error("this call names a descriptor, so it has no path or address to set");
    default:
      write(*source.base, content);
  }
  ++source.session->changes;
}

Source keep(const Source& source) {
  Content content = contentOf(source);
  content.facts = content.entryFacts = std::nullopt;
  content.walk = nullptr;
  content.step = nullptr;
  content.isNull = isNull(source);
  if (isLiveAddress(source) ||
      (source.form == Form::Argument && kindOf(source) == ArgKind::Message)) {
    const SockAddr address = locked(source, addressOf(source));
    content.bytes = address.get().bytes();
    content.entry = address.path();
  }
  return {.session = source.session, .form = Form::Fixed, .content = std::move(content)};
}

std::string identityOf(const Source& source) {
  if (source.form != Form::Fixed) {
    return fmt::format("{}@{}.{}", source.base != nullptr ? identityOf(*source.base) : "",
                       static_cast<int>(source.form), source.index);
  }
  const Content& content = *source.content;
  std::string identity = fmt::format("={}{}", content.number, content.isNull ? "n" : "");
  const auto append = [&](const std::string& part) {
    identity += fmt::format(",{}:{}", part.size(), part);
  };
  for (const std::string* part : {&content.text, &content.raw, &content.entry, &content.bytes}) {
    append(*part);
  }
  std::ranges::for_each(content.strings, append);
  return identity;
}

void prepareForExit(const Source& argument) {
  const ArgInfo& info = callOf(argument).info().args[argument.index];
  if (info.direction != Direction::In) {
    return;
  }
  if (info.meaning == IntMeaning::Descriptor) {
    Session& session = *argument.session;
    session.atEntry[session.supervisor->tid()].files[argument.index] = readDescriptor(argument);
  } else if (info.kind == ArgKind::SockAddr || info.kind == ArgKind::Message) {
    std::ignore = locked(argument, addressOf(argument)).path();
  } else if (info.kind == ArgKind::Path
                 ? argument.session->index.confines() || !resolveProbeLast(handle<Path>(argument))
                 : argument.session->locks) {
    std::ignore = contentOf(argument);
  }
}

}  // namespace chaperone::spec
