#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chaperone/file_facts.h"

namespace chaperone {

// A name as a call passes it.
struct PathQuery {
  std::string_view path;
  std::optional<int> directory;  // a descriptor; nothing for the working directory
  bool followLast = true;        // a trailing slash follows too, unless `namesEntry`
  bool namesEntry = false;       // the call acts on the directory entry, as unlink and mkdir do
  bool emptyNamesDirectory = false;
  bool directoryIsRoot = false;  // RESOLVE_IN_ROOT of openat2(2)
  bool holdsFile = false;        // see Path::lockFile()
};

struct Resolution {
  std::string path;
  FileFacts facts;
  std::string entry;  // with the last component unfollowed
  FileFacts entryFacts;

  // Set when the walk broke off, so that `path` is only a guess and the kernel must not be left
  // to try: it might get further. A missing component is no error where creating it could only
  // make `path` true.
  int error = 0;

  bool passesOutsider = false;  // see Path::passesOutsider()

  // If not empty, the name that the kernel must get, since only this one is held.
  std::string substitute;
};

struct ProbeOutcome {
  Resolution resolution;
  std::optional<std::int64_t> result;  // nothing: the kernel must run the call
};

}  // namespace chaperone
