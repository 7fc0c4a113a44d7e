#include "heap_layer.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>

#include "preload/protocol.h"

namespace chaperone::shred {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kMostNotes = 1000;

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

// Why the library would be useless or harmful in this program; empty if it is neither.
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
  if (program->definesFree) {
    return "it has an allocator built in";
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

}  // namespace

void HeapLayer::configure(Setup& setup, bool pagesAreCleared, bool counts) {
  directory_ = ownDirectory() + "/shred";
  std::string switches(SHRED_SWITCH_COUNT + SHRED_COUNTER_ROOM, '-');
  switches[SHRED_SWITCH_PAGES] = pagesAreCleared ? 'y' : 'n';
  switches[SHRED_SWITCH_STATS] = counts ? 'y' : 'n';
  marker_ = SHRED_MARKER + switches;
  for (const std::int64_t request : {SHRED_REQUEST_CLEAR, SHRED_REQUEST_GIVE_UP}) {
    setup.entries().add(Sys::munmap, {{.arg = 0, .value = request, .mask = SHRED_REQUEST_MASK}});
  }
}

void HeapLayer::preload(RtIfc& runtime) {
  counter_.reset();
  counted_ = 0;
  const std::unique_ptr<Inspector> process = runtime.inspect();
  const std::optional<ProgramStart> start = process->programStart();
  if (!start) {
    return giveUp(runtime, "it was running already");
  }
  if (valueOf(start->environment, "LD_TRACE_LOADED_OBJECTS")) {
    return;  // ldd(1): the program will not run
  }
  const Names preloads = splitPreloads(valueOf(start->environment, "LD_PRELOAD").value_or(""));
  const std::optional<Linkage> program = linkageOf(process->reachExecutable());
  Names libraries = program ? program->libraries : Names{};
  libraries.insert(libraries.end(), preloads.begin(), preloads.end());
  if (const std::string_view obstacle = findObstacle(*start, program, libraries);
      !obstacle.empty()) {
    return giveUp(runtime, obstacle);
  }

  const std::string directory = directory_ + (start->wordSize == 4 ? "/32" : "/64");
  const std::string name = anyIsNamed(libraries, {"malloc"}) ? "libchaperone-shred-delete.so"
                                                             : "libchaperone-shred-free.so";
  const std::string library = directory + "/" + name;
  if (!identify(library)) {
    return giveUp(runtime, start->wordSize == 4
                               ? "it is a 32-bit program, and Chaperone was built without a 32-bit "
                                 "compiler; install gcc-12-multilib and build it again"
                               : library + " is missing");
  }
  if (directory.find_first_of(":;$") != std::string::npos ||
      !canOpen(*process, runtime.credentials(), library)) {
    return giveUp(runtime, "its loader cannot open " + library);
  }

  // A blank separates preloads, but not the directories to look for them in.
  const bool hasBlank = directory.find(' ') != std::string::npos;
  Names entries{marker_, "LD_PRELOAD=" +
                             joined(withOurLibrary(*process, preloads, hasBlank ? name : library))};
  if (hasBlank) {
    const std::string others = valueOf(start->environment, "LD_LIBRARY_PATH").value_or("");
    entries.insert(entries.end(), 2,
                   "LD_LIBRARY_PATH=" + directory + (others.empty() ? "" : ":" + others));
  }
  const std::optional<std::uint64_t> place = process->extendEnvironment(entries);
  if (!place) {
    return giveUp(runtime, "its stack has no room for a preload");
  }
  const std::uint64_t room = *place + marker_.size() - SHRED_COUNTER_ROOM;
  counter_ = Address{(room + SHRED_COUNTER_ALIGNMENT - 1) / SHRED_COUNTER_ALIGNMENT *
                     SHRED_COUNTER_ALIGNMENT};
  runtime.writeMemory(*counter_, std::string(sizeof counted_, '\0'));
}

// We go before an allocator, to wrap it, but behind a mere wrapper, which cannot tell a block's
// size.
Names HeapLayer::withOurLibrary(Inspector& process, Names preloads, const std::string& library) {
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

std::optional<Linkage> HeapLayer::linkageOf(const std::string& path) {
  const std::optional<FileIdentity> identity = identify(path);
  return identity ? tree_->linkages.get(*identity, [&] { return readLinkage(path); })
                  : std::nullopt;
}

void HeapLayer::giveUp(RtIfc& runtime, std::string_view cause) {
  if (tree_->notes.size() >= kMostNotes) {
    tree_->notes.clear();
  }
  if (tree_->notes.insert(runtime.executable() + '\0' + std::string(cause)).second) {
    runtime.log("this program's heap is not cleared at free: {}", cause);
  }
}

std::uint64_t HeapLayer::serve(RtIfc& runtime, std::uint64_t request, std::uint64_t size) {
  if (!counter_) {
    return 0;  // without our library, it is just a bad address
  }
  if ((request & SHRED_REQUEST_MASK) == SHRED_REQUEST_GIVE_UP) {
    giveUp(runtime, "its allocator lacks malloc_usable_size, malloc or realloc of its own");
    return 0;
  }
  const std::uint64_t begin = request - SHRED_REQUEST_CLEAR;
  const std::unique_ptr<Inspector> process = runtime.inspect();
  return process->clear(process->writtenPages({begin, begin + size}));
}

std::uint64_t HeapLayer::takeCount(const RtIfc& runtime) {
  std::array<char, sizeof counted_> bytes{};
  if (!counter_ || runtime.readMemory(*counter_, bytes) != bytes.size()) {
    return 0;
  }
  const std::uint64_t before = counted_;
  std::memcpy(&counted_, bytes.data(), bytes.size());
  return counted_ > before ? counted_ - before : 0;
}

}  // namespace chaperone::shred
