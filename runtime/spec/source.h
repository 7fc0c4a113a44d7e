#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chaperone/spec_argument.h"
#include "chaperone/walk.h"

namespace chaperone::spec {

struct Session;

// All that a spec can learn of one argument.
struct Content {
  Int number = 0;
  std::string text;
  std::string raw;    // of a path
  std::string entry;  // of a path; of a kept socket address, its resolved Unix path
  std::string bytes;  // of a structure or a socket address
  std::vector<std::string> strings;
  std::optional<FileFacts> facts;  // where these are missing, the name is looked at anew
  std::optional<FileFacts> entryFacts;
  bool isNull = false;

  // Of a path that has been walked, and of each step on its way.
  std::shared_ptr<const Walk> walk;
  const WalkStep* step = nullptr;
};

// A file that is known by its resolved name. Without facts, it is looked at when they are asked
// for.
Content fileContent(const std::string& path, std::optional<FileFacts> facts);

// Where an Arg gets its content.
struct Source {
  enum class Form : std::uint8_t {
    Fixed,
    Argument,  // number `index` of the current call, or its result

    // Derived from `base`.
    Entry,
    Field,  // at offset `index`
    TextField,
    Peer,
    Data,
    SocketPath,
    DescriptorPath,
    LocalAddress,
    LinkTarget,
    Count,  // of the bytes that the call moves
  };

  Session* session;
  Form form;
  const Source* base = nullptr;
  std::size_t index = 0;
  std::size_t size = 0;
  bool isSigned = false;

  mutable std::optional<Content> content;
  mutable std::uint64_t readAt = 0;  // the session's count of changes
};

// Reads on first use, and again after a rule has changed the call.
const Content& contentOf(const Source& source);

// These read as little as they can.
Int numberOf(const Source& source);
Int sizeOf(const Source& source);
bool isNull(const Source& source);

// Looks a path up anew, as its call will.
Content walkOf(const Source& path);
Content walkedContent(Walk walk, std::string raw);

// Takes the member of `content` that suits the source.
void write(const Source& source, const Content& content);

// A Fixed source that outlives the call.
Source keep(const Source& source);

// Equal for two sources that are sure to have equal contents.
std::string identityOf(const Source& source);

// Locks and resolves an input at the entry, for a rule that runs at the exit.
void prepareForExit(const Source& argument);

// Whatever else the tree does, the call will find the same file there.
int descriptorIn(const Source& number);

}  // namespace chaperone::spec
