#include "preloader.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <ranges>

#include "language_runtimes.h"
#include "preload/protocol.h"
#include "program_words.h"

namespace chaperone::shred {
namespace {

using Names = std::vector<std::string>;

std::string ownDirectory() {
  Dl_info self{};
  if (::dladdr(reinterpret_cast<void*>(&ownDirectory), &self) == 0) {
    throw Error("cannot find its own library");
  }
  const std::string file = self.dli_fname;
  return file.substr(0, file.rfind('/'));
}

// Of several entries, the dynamic loader takes the last.
std::optional<std::string> valueOf(const Names& environment, std::string_view name) {
  for (const std::string& entry : std::views::reverse(environment)) {
    if (entry.starts_with(name) && entry.find('=') == name.size()) {
      return entry.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

Names splitPreloads(std::string_view list) {
  Names names;
  while (!list.empty()) {
    const std::string_view name = list.substr(0, list.find_first_of(": "));
    // Ours is still there if the loader could not open it.
    if (!name.empty() && name.find("libchaperone-shred-") == std::string_view::npos) {
      names.emplace_back(name);
    }
    list.remove_prefix(std::min(name.size() + 1, list.size()));
  }
  return names;
}

bool anyIsNamed(const Names& libraries, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(libraries, [&](std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return name.find(part) != std::string_view::npos; });
  });
}

// Why no library of ours can be loaded into this program; empty if one can.
std::string_view findObstacle(const ProgramStart& start, const std::optional<Linkage>& program,
                              const Names& libraries) {
  if (!program) {
    return "its executable cannot be read";
  }
  if (program->loader.empty()) {
    return "it is linked statically";
  }
  if (program->hasSanitizer ||
      anyIsNamed(libraries, {"libasan.", "libtsan.", "liblsan.", "libhwasan.", "libclang_rt."})) {
    return "it uses a sanitizer, whose allocator must come first";
  }
  if (start.isPrivileged) {
    return "it gains privileges, so its loader ignores a preload";
  }
  const bool isSystems =
      program->loader.starts_with("/lib") || program->loader.starts_with("/usr/lib");
  return isSystems && anyIsNamed({program->loader}, {"ld-linux"})
             ? ""
             : "it does not use the system's C library";
}

bool onlyAsksLoader(const Names& arguments) {
  return arguments.size() > 1 && (arguments[1] == "--verify" || arguments[1] == "--version" ||
                                  arguments[1] == "--help" || arguments[1].starts_with("--list"));
}

// The loader would complain on the program's standard error.
bool canOpen(Inspector& process, const Credentials& user, const std::string& library) {
  if (identify(process.reachFile(library)) != identify(library)) {
    return false;
  }
  if (user.euid == 0 || user.euid == ::geteuid()) {
    return true;
  }
  for (std::size_t end = 0; end != std::string::npos;) {
    end = library.find('/', end + 1);
    struct stat status{};
    const mode_t right = end == std::string::npos ? S_IROTH : S_IXOTH;
    if (::stat(process.reachFile(library.substr(0, end)).c_str(), &status) != 0) {
      return false;
    }
    const int shift = status.st_uid == user.euid ? 6 : (status.st_gid == user.egid ? 3 : 0);
    if ((status.st_mode & (right << shift)) == 0) {
      return false;
    }
  }
  return true;
}

std::string joined(const Names& names) {
  std::string list;
  for (const std::string& name : names) {
    list += (list.empty() ? "" : ":") + name;
  }
  return list;
}

std::string_view nameOf(std::string_view entry) { return entry.substr(0, entry.find('=')); }

bool isPythonInDevelopmentMode(const ProgramStart& start) {
  constexpr std::array<std::string_view, 2> kOption{"-X", "dev"};
  return !valueOf(start.environment, "PYTHONDEVMODE").value_or("").empty() ||
         std::ranges::count(start.arguments, "-Xdev") > 0 ||
         !std::ranges::search(start.arguments, kOption).empty();
}

// The first switch is the one that users know, and the others only go with it.
Names switchesToSet(const LanguageRuntime* language, const ProgramStart& start) {
  Names entries;
  if (language != nullptr && !language->switches.empty() &&
      !valueOf(start.environment, nameOf(language->switches.front()))) {
    for (const std::string_view entry : language->switches) {
      if (!valueOf(start.environment, nameOf(entry))) {
        const bool keepsChecks = entry == kPythonSwitch && isPythonInDevelopmentMode(start);
        entries.push_back(std::string(entry) + (keepsChecks ? "_debug" : ""));
      }
    }
  }
  return entries;
}

void tellOf(const LanguageRuntime& language, RtIfc& runtime, Notes& notes) {
  if (language.collectsGarbage) {
    notes.tellAll(runtime, describeMiss(language));
  } else {
    notes.tell(runtime, describeMiss(language));
  }
}

// Python takes an empty value for none.
void emptyPythonSwitch(RtIfc& runtime, Inspector& process, const ProgramStart& start) {
  const auto entry = std::ranges::find(start.environment, kPythonSwitch);
  const StartVectors vectors = readStartVectors(runtime, process, start.wordSize);
  if (const auto index = static_cast<std::size_t>(entry - start.environment.begin());
      index < vectors.environment.size()) {
    runtime.writeMemory(Address{vectors.environment[index] + nameOf(kPythonSwitch).size() + 1},
                        std::string(1, '\0'));
  }
}

}  // namespace

void Preloader::configure(const Layers& layers) {
  layers_ = layers;
  directory_ = ownDirectory() + "/shred";
}

void Preloader::preload(RtIfc& runtime, Notes& notes) {
  board_.reset();
  counted_ = 0;
  loanVersion_ = 0;
  const std::unique_ptr<Inspector> process = runtime.inspect();
  const std::optional<ProgramStart> start = process->programStart();
  const bool isLoader = anyIsNamed({runtime.executable()}, {"ld-linux"});
  if (start && (valueOf(start->environment, "LD_TRACE_LOADED_OBJECTS") ||
                (isLoader && onlyAsksLoader(start->arguments)))) {
    return;  // ldd(1): the program will not run
  }
  const std::optional<Linkage> program = linkageOf(process->reachExecutable());
  const LanguageRuntime* language = program ? findRuntime(*program) : nullptr;
  if (layers_.heap && language != nullptr && language->switches.empty()) {
    tellOf(*language, runtime, notes);
  }
  if (start && language != nullptr && refusesPythonSwitch(*language) && hasSetPythonSwitch_) {
    emptyPythonSwitch(runtime, *process, *start);
  }
  std::string obstacle =
      start ? load(runtime, *process, *start, program) : "it was running already";
  if (start && isLoader) {
    obstacle = "it is started by naming the dynamic loader";
  } else if (obstacle.empty() && program->definesFree) {
    obstacle = "it has an allocator built in";
  }
  if (layers_.heap && !obstacle.empty()) {
    notes.tell(runtime, "this program's heap is not cleared at free: " + obstacle);
  }
  if (layers_.stack && program && anyIsNamed({program->loader}, {"ld-musl"})) {
    notes.tellAll(runtime, "this program's stack is never swept: musl has no unwind tables");
  }
}

std::string Preloader::load(RtIfc& runtime, Inspector& process, const ProgramStart& start,
                            const std::optional<Linkage>& program) {
  const Names preloads = splitPreloads(valueOf(start.environment, "LD_PRELOAD").value_or(""));
  Names libraries = program ? program->libraries : Names{};
  libraries.insert(libraries.end(), preloads.begin(), preloads.end());
  if (const std::string_view obstacle = findObstacle(start, program, libraries);
      !obstacle.empty()) {
    return std::string(obstacle);
  }

  const bool clearsHeap = layers_.heap && !program->definesFree;
  const std::string directory = directory_ + (start.wordSize == 4 ? "/32" : "/64");
  const std::string name =
      clearsHeap ? "libchaperone-shred-free.so" : "libchaperone-shred-jumps.so";
  const std::string library = directory + "/" + name;
  if (!identify(library)) {
    return start.wordSize == 4 ? "it is a 32-bit program, and Chaperone was built without a 32-bit "
                                 "compiler; install gcc-12-multilib and build it again"
                               : library + " is missing";
  }
  if (directory.find_first_of(":;$") != std::string::npos ||
      !canOpen(process, runtime.credentials(), library)) {
    return "its loader cannot open " + library;
  }

  // The switches stay in the environment, and all from the marker on is taken away again.
  Names entries = switchesToSet(clearsHeap ? findRuntime(*program) : nullptr, start);
  hasSetPythonSwitch_ |= std::ranges::find(entries, kPythonSwitch) != entries.end();
  std::uint64_t room = std::string_view(SHRED_MARKER).size();
  for (const std::string& entry : entries) {
    room += entry.size() + 1;
  }
  entries.push_back(SHRED_MARKER + std::string(sizeof(ShredBoard) + SHRED_BOARD_ALIGNMENT, '-'));
  // A blank separates preloads, but not the directories to look for them in.
  const bool hasBlank = directory.find(' ') != std::string::npos;
  entries.push_back("LD_PRELOAD=" +
                    joined(withOurLibrary(process, preloads, hasBlank ? name : library)));
  if (hasBlank) {
    const std::string others = valueOf(start.environment, "LD_LIBRARY_PATH").value_or("");
    entries.insert(entries.end(), 2,
                   "LD_LIBRARY_PATH=" + directory + (others.empty() ? "" : ":" + others));
  }
  const std::optional<std::uint64_t> place = process.extendEnvironment(entries);
  if (!place) {
    return "its stack has no room for a preload";
  }
  board_ =
      (*place + room + SHRED_BOARD_ALIGNMENT - 1) / SHRED_BOARD_ALIGNMENT * SHRED_BOARD_ALIGNMENT;
  hasPhpSwitch_ = valueOf(start.environment, "USE_ZEND_ALLOC").has_value();
  const std::string python = valueOf(start.environment, nameOf(kPythonSwitch)).value_or("malloc");
  writeValue(runtime, *board_,
             ShredBoard{.pagesAreCleared = layers_.pages,
                        .countsBytes = layers_.counts,
                        .stacksAreSwept = layers_.stack,
                        .switchesPython = python == "malloc" || python.empty()});
  return "";
}

// We go before an allocator, to wrap it, but behind a mere wrapper, which cannot tell a block's
// size.
Names Preloader::withOurLibrary(Inspector& process, Names preloads, const std::string& library) {
  std::size_t place = 0;
  for (std::size_t i = 0; i < preloads.size(); ++i) {
    const std::optional<Linkage> other = linkageOf(process.reachFile(preloads[i]));
    if (other && other->definesFree) {
      if (other->definesUsableSize || !other->looksUpSymbols) {
        break;
      }
      place = i + 1;
    }
  }
  preloads.insert(preloads.begin() + static_cast<std::ptrdiff_t>(place), library);
  return preloads;
}

std::optional<Linkage> Preloader::linkageOf(const std::string& path) {
  const std::optional<FileIdentity> identity = identify(path);
  return identity ? linkages_->get(*identity, [&] { return readLinkage(path, isLandmark); })
                  : std::nullopt;
}

void Preloader::meetLibrary(RtIfc& runtime, Notes& notes, std::uint64_t address) {
  const std::unique_ptr<Inspector> process = runtime.inspect();
  for (const Mapping& mapping : process->mappings({address, address + 1})) {
    const std::optional<Linkage> library = linkageOf(process->reachFile(mapping.name));
    const LanguageRuntime* language = library ? findRuntime(*library) : nullptr;
    if (language != nullptr && language->switches.empty()) {
      tellOf(*language, runtime, notes);
    } else if (language != nullptr && language->name == "PHP" && !hasPhpSwitch_) {
      notes.tell(runtime,
                 "this program has loaded PHP, which has a heap of its own; to have that cleared, "
                 "set USE_ZEND_ALLOC=0 and USE_TRACKED_ALLOC=1");
    }
  }
}

// The library reads the version before and after the ranges, and distrusts them if it is odd or
// has changed.
void Preloader::publishLoans(RtIfc& runtime, std::span<const MemoryRange> cover) {
  if (!board_) {
    return;
  }
  std::array<ShredRange, SHRED_LOAN_RANGES> ranges{};
  std::ranges::transform(cover, ranges.begin(),
                         [](MemoryRange range) { return ShredRange{range.begin, range.end}; });
  const std::uint64_t version = *board_ + offsetof(ShredBoard, loanVersion);
  writeValue(runtime, version, loanVersion_ + 1);
  writeValue(runtime, *board_ + offsetof(ShredBoard, loans), ranges);
  loanVersion_ = std::max(loanVersion_ + 2, 2U);
  writeValue(runtime, version, loanVersion_);
}

std::uint64_t Preloader::takeCount(const RtIfc& runtime) {
  const std::uint64_t before = counted_;
  counted_ = (board_ ? readValue<std::uint64_t>(runtime, *board_) : std::nullopt).value_or(before);
  return counted_ > before ? counted_ - before : 0;
}

}  // namespace chaperone::shred
