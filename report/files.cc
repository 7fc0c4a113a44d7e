#include "report/files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>

namespace chaperone::report {
namespace {

constexpr std::size_t kMostRows = 5;
constexpr Effect kChanges = Effect::NamesTruncate | Effect::NamesAlter | Effect::NamesMkdir |
                            Effect::NamesMknod | Effect::NamesSymlink | Effect::NamesRemove |
                            Effect::NamesRename;

std::string normal(const std::string& path) {
  const bool isPlain = path.find("/.") == std::string::npos && path.find("//") == std::string::npos;
  std::string name = isPlain ? path : std::filesystem::path(path).lexically_normal().string();
  return name.size() > 1 && name.ends_with('/') ? name.substr(0, name.size() - 1) : name;
}

std::string_view directoryOf(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }
std::string_view nameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool mentions(const std::string& flags, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(
      names, [&](std::string_view name) { return flags.find(name) != std::string::npos; });
}

// One row for each directory, and one for all that is routine.
std::vector<std::string> rowsFor(std::vector<std::string> paths, bool showsAll) {
  std::ranges::sort(paths);
  if (showsAll) {
    return paths;
  }
  constexpr std::size_t kMostNames = 6;
  std::map<std::string_view, std::vector<std::string_view>> directories;
  std::size_t routine = 0;
  for (const std::string& path : paths) {
    if (isRoutine(path)) {
      ++routine;
    } else {
      directories[directoryOf(path)].push_back(nameOf(path));
    }
  }
  std::vector<std::string> rows;
  for (auto& [directory, names] : directories) {
    const std::size_t count = names.size();
    names.resize(std::min(count, kMostNames));
    rows.push_back(count == 1 ? fmt::format("{}{}", directory, names.front())
                              : fmt::format("{}: {}", directory, fmt::join(names, ", ")));
    rows.back() += count > kMostNames ? fmt::format(" and {} more", count - kMostNames) : "";
  }
  if (routine > 0) {
    rows.push_back(counted(routine, "file") + " of the system");
  }
  return rows;
}

}  // namespace

bool isRoutine(std::string_view path) {
  constexpr std::array kPlaces{"/usr/bin/",
                               "/usr/sbin/",
                               "/usr/lib",
                               "/usr/include/",
                               "/usr/share/",
                               "/usr/local/lib/",
                               "/usr/local/include/",
                               "/lib/",
                               "/lib64/",
                               "/bin/",
                               "/sbin/",
                               "/proc/",
                               "/sys/",
                               "/etc/ld.so.",
                               "/dev/null",
                               "/dev/tty",
                               "/selinux",
                               "/etc/selinux/",
                               "/var/run/nscd/"};
  return std::ranges::any_of(kPlaces, [&](const char* place) { return path.starts_with(place); });
}

bool isGuess(std::string_view path) { return path.ends_with(".gch") || path.ends_with(".pyc"); }

void Files::take(const Entry& entry) {
  if (!entry.isCall() || entry.call == nullptr || !entry.path.starts_with('/')) {
    return;
  }
  const std::string second = secondPath(entry);
  if (entry.error == "ENOENT" || entry.error == "ENOTDIR") {
    // Neither a clean-up nor a new name looks for anything.
    if (!entry.has(kChanges)) {
      Use& missed = uses_[normal(entry.path)];
      missed.lastMissed = ++misses_;
      missed.wantedBy = entry.has(Effect::NamesOpen) ? entry.pid : missed.wantedBy;
    }
    return;
  }
  Use& use = uses_[normal(entry.path)];
  use.cameTooLate |= !use.wasFound && use.wantedBy != 0 && use.wantedBy != entry.pid;
  use.wasFound = true;
  if (!entry.error.empty()) {
    return;
  }
  if (entry.has(Effect::NamesOpen)) {
    const std::string flags = textAt(entry.args, "flags") + textAt(entry.args["how"], "flags");
    const bool isCreat = entry.call->id == Sys::creat;
    use.wasRead |= !isCreat && !mentions(flags, {"O_WRONLY", "O_TRUNC", "O_EXCL", "O_PATH",
                                                 "O_DIRECTORY", "O_TMPFILE"});
    use.wasWritten |= isCreat || (mentions(flags, {"O_WRONLY", "O_RDWR", "O_CREAT", "O_TRUNC"}) &&
                                  !mentions(flags, {"O_TMPFILE"}));
  }
  use.wasWritten |= entry.has(kChanges);
  use.isGone = entry.has(Effect::NamesRemove | Effect::NamesRename) &&
               !mentions(textAt(entry.args, "flags"), {"RENAME_EXCHANGE"});
  if (!second.empty()) {
    Use& made = uses_[normal(second)];
    made.cameTooLate |= !made.wasFound && made.wantedBy != 0 && made.wantedBy != entry.pid;
    made.wasFound = made.wasWritten = true;
    made.isGone = false;
  }
}

// The log makes only a call's first name absolute, which also tells where the process works.
std::string Files::secondPath(const Entry& entry) {
  const bool hasTwo = entry.has(Effect::NamesRename | Effect::NamesLink);
  const std::string given = textAt(entry.args, hasTwo ? "oldpath" : "path");
  if (entry.has(Effect::NamesChdir) && entry.error.empty()) {
    directories_[entry.pid] = entry.path + '/';
  } else if (!given.empty() && entry.path.ends_with('/' + given) &&
             !numberAt(entry.args, hasTwo ? "olddirfd" : "dirfd")) {
    directories_[entry.pid] = entry.path.substr(0, entry.path.size() - given.size());
  }
  std::string name = hasTwo ? textAt(entry.args, "newpath") : "";
  if (name.empty() || name.starts_with('/')) {
    return name;
  }
  if (numberAt(entry.args, "newdirfd")) {
    const std::string directory = textAt(entry.args, "newdirfd_target");
    return directory.empty() ? name : directory + '/' + name;
  }
  return directories_[entry.pid] + name;
}

// A search that ends with a find, as along PATH, was not in vain.
std::vector<std::string> Files::missingRows(bool showsAll) const {
  std::set<std::string_view> found;
  for (const auto& [path, use] : uses_) {
    if (use.wasFound) {
      found.insert(nameOf(path));
    }
  }
  std::vector<std::tuple<bool, std::uint64_t, std::string_view>> missed;
  for (const auto& [path, use] : uses_) {
    if (use.cameTooLate) {
      missed.emplace_back(true, use.lastMissed, path);
    } else if (use.lastMissed != 0 && !use.wasFound) {
      missed.emplace_back(!isRoutine(path) && !isGuess(path) && !found.contains(nameOf(path)),
                          use.lastMissed, path);
    }
  }
  std::ranges::sort(missed, std::greater());
  std::vector<std::string> rows;
  std::map<std::string_view, std::size_t> rowOfName;
  std::size_t others = 0;
  for (const auto& [matters, order, path] : missed) {
    if (uses_.at(std::string(path)).cameTooLate) {
      rows.push_back(fmt::format("{} (made only later)", path));
    } else if (!matters && !showsAll) {
      ++others;
    } else if (const auto [row, isNew] = rowOfName.try_emplace(nameOf(path), rows.size());
               isNew || showsAll) {
      rows.emplace_back(path);
    } else {
      rows[row->second] += fmt::format(", {}", path);
    }
  }
  if (others > 0) {
    rows.push_back(counted(others, "name") + " of the system's, or found in another directory");
  }
  return rows;
}

void Files::show(Screen& screen) const {
  std::vector<std::string> read;
  std::vector<std::string> written;
  std::vector<std::string> gone;
  for (const auto& [path, use] : uses_) {
    if (use.wasWritten) {
      (use.isGone ? gone : written).push_back(path);
    }
    if (use.wasRead && (screen.showsAll() || !use.isGone)) {
      read.push_back(path);
    }
  }
  screen.addSection("Read", rowsFor(std::move(read), screen.showsAll()), kMostRows);
  screen.addSection("Written", rowsFor(std::move(written), screen.showsAll()), kMostRows);
  screen.addSection("Removed or renamed", rowsFor(std::move(gone), screen.showsAll()), 2);
  screen.addSection("Looked for in vain, the latest first", missingRows(screen.showsAll()),
                    kMostRows);
}

}  // namespace chaperone::report
