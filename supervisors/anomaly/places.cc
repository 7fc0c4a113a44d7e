#include "places.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace anomaly {
namespace {

using namespace chaperone;

// Where the C library is linked in, the first frames are its own, and so more of them must tell.
constexpr std::size_t kFramesWithoutLibrary = 4;

bool isLoader(std::string_view module) {
  return module.substr(module.rfind('/') + 1).starts_with("ld-");
}

bool isOfLibrary(const std::string& module) {
  constexpr std::array<std::string_view, 9> kStarts{"libc.so",    "libc-2.",   "libc.musl",
                                                    "libpthread", "libdl.so",  "librt.so",
                                                    "libnss_",    "libresolv", "[vdso]"};
  const std::string_view name = std::string_view(module).substr(module.rfind('/') + 1);
  return isLoader(module) || std::ranges::any_of(kStarts, [&](std::string_view start) {
           return name.starts_with(start);
         });
}

std::string offsetText(std::uint64_t offset) {
  constexpr int kHex = 16;
  std::array<char, kHex> digits{};
  return "+0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), offset, kHex).ptr);
}

// A JIT's memory may be a file with no name, and nothing stays in its place there.
bool isGenerated(const std::string& module) {
  return !module.starts_with('/') || module.starts_with("/memfd:") ||
         module.starts_with("/dev/zero") || module.starts_with("/SYSV");
}

}  // namespace

std::string moduleName(std::string file, const Names& names) {
  constexpr std::string_view kMark = " (deleted)";
  file.resize(file.size() - (file.ends_with(kMark) ? kMark.size() : 0));
  if (const std::size_t version = file.find(".so.", file.rfind('/'));
      version != std::string::npos) {
    file.resize(version + 3);
  }
  return names.spell(file);
}

Place Places::find(RtIfc& runtime, const Names& names) {
  Place place;
  bool endsInLoader = false;
  const std::optional<StackFrame> frame =
      backtracer_.firstPlaceOutside(runtime, [&](const std::string& module) {
        if (!isOfLibrary(module)) {
          return false;
        }
        if (place.library.empty()) {
          place.library = module;
        }
        endsInLoader = isLoader(module);
        return true;
      });
  if (!frame) {
    place.text = endsInLoader ? "(loader)" : "(library)";
    place.text = place.library.empty() ? "(unknown)" : place.text;
    return place;
  }
  place.address = frame->address;
  if (isGenerated(frame->module)) {
    place.text = "(generated)";
    return place;
  }
  place.file = frame->module;
  place.text = moduleName(frame->module, names) + offsetText(frame->offset);
  if (place.library.empty()) {
    const std::vector<StackFrame> frames = backtracer_.places(runtime, kFramesWithoutLibrary);
    for (std::size_t i = 1; i < frames.size() && frames[i].module == frame->module; ++i) {
      place.text += "<" + offsetText(frames[i].offset).substr(1);
    }
  }
  return place;
}

std::string Places::describe(RtIfc& runtime, const Place& place, bool withLine) {
  constexpr std::size_t kMostFrames = 32;
  if (place.file.empty()) {
    return {};
  }
  for (const StackFrame& frame : backtracer_.trace(runtime, kMostFrames)) {
    if (frame.address == place.address && !frame.function.empty()) {
      return frame.function + (withLine && !frame.file.empty()
                                   ? " at " + frame.file + ":" + toText(frame.line)
                                   : "");
    }
  }
  return {};
}

const std::string& Places::buildOf(const std::string& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  const std::vector<std::int64_t> version{static_cast<std::int64_t>(status.st_ino), status.st_size,
                                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  Build& build = builds_[file];
  if (build.version != version) {
    build = {version, Backtracer::buildOf(file)};
  }
  return build.id;
}

}  // namespace anomaly
