#include "program_grants.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "paths.h"
#include "public_files.h"

namespace confine {
namespace {

// What a version manager reads, from the working directory upwards, to choose the program.
constexpr std::array kVersionFiles{".python-version", ".ruby-version", ".node-version",
                                   ".tool-versions"};

constexpr int kMaxLinks = 40;

bool isProgram(const std::string& path) {
  const auto status = statusOf(path);
  return status && S_ISREG(status->st_mode) && ::access(path.c_str(), X_OK) == 0;
}

bool isRegularEntry(const std::string& path) {
  const auto status = entryStatusOf(path);
  return status && S_ISREG(status->st_mode);
}

bool isSystemEnv(const std::string& program) {
  const auto real = realPath(program);
  return nameOf(program) == "env" && real &&
         (real == realPath("/usr/bin/env") || real == realPath("/bin/env"));
}

// Only for `env NAME` and `env -S NAME ...`. In any other form, a word that looks like the program
// may be an option's operand, and so a file that the script wants to read.
std::optional<std::string> nameRunByEnv(const std::vector<std::string>& words) {
  const bool isSplit = words.size() > 2 && words[1] == "-S";
  if (!isSplit && words.size() != 2) {
    return std::nullopt;
  }
  const std::string& name = words[isSplit ? 2 : 1];
  if (name.starts_with('-') || name.find_first_of("/=\"'$\\") != std::string::npos) {
    return std::nullopt;
  }
  return name;
}

void grantVersionFiles(FilePolicy& files, const std::string& start) {
  for (std::string directory = start; directory != "/"; directory = parentOf(directory)) {
    for (const char* name : kVersionFiles) {
      if (const std::string file = joinPath(directory, name); isRegularEntry(file)) {
        files.grantIfNew(file);
      }
    }
  }
}

bool isOpenToAll(const std::string& path) {
  const auto status = statusOf(path);
  return status && (status->st_mode & S_IXOTH) != 0 && (path == "/" || isOpenToAll(parentOf(path)));
}

std::vector<std::string> searchPathAsWritten() {
  const char* path = std::getenv("PATH");
  return splitAt(path != nullptr ? path : "/bin:/usr/bin", ':');
}

std::vector<std::string> searchPath(const std::string& startDirectory) {
  std::vector<std::string> directories = searchPathAsWritten();
  for (std::string& directory : directories) {
    directory = joinPath(startDirectory, directory);
  }
  return directories;
}

// A relative entry of PATH stands for wherever the user happens to be, and so chooses nothing.
const std::vector<std::string>& chosenDirectories() {
  static const std::vector<std::string> kChosen = [] {
    std::vector<std::string> directories;
    for (const std::string& entry : searchPathAsWritten()) {
      if (const auto real = entry.starts_with('/') ? realPath(entry) : std::nullopt) {
        directories.push_back(*real);
      }
    }
    return directories;
  }();
  return kChosen;
}

bool isOnPath(const std::string& directory) {
  return std::ranges::count(chosenDirectories(), directory) != 0;
}

bool isChosenByUser(const std::string& directory) {
  return isWithin(directory, joinPath(homeDirectory(), ".local/share/uv/python")) ||
         std::ranges::any_of(chosenDirectories(), [&](const std::string& chosen) {
           return directory == chosen || (nameOf(chosen) == "shims" &&
                                          isWithin(directory, parentOf(chosen) + "/versions"));
         });
}

// Whoever wrote a script chose its first line. Unless the user has chosen that interpreter too, it
// gets only what lies outside the user's home, and is open to every user anyway.
std::vector<std::string> installationForScript(const std::string& interpreter,
                                               const std::string& start) {
  const std::string directory = parentOf(interpreter);
  if (isChosenByUser(directory)) {
    return installationOf(interpreter);
  }
  const std::string home = homeDirectory();
  std::vector<std::string> parts;
  if ((home == "/" || !isWithin(directory, home)) && isOpenToAll(directory)) {
    for (const std::string& part : installationOf(interpreter)) {
      // A package could pose as a version manager, to win the directory that it is run in.
      const bool isPosing = nameOf(directory) == "shims" && isWithin(start, part);
      const std::string& tree = isPosing ? interpreter : part;
      collectPublic(tree, tree, parts);
    }
  }
  return parts;
}

// Links in the home itself and above it are the user's or root's. Others may be a package's.
std::vector<std::string> foreignLinksTo(const std::string& directory) {
  std::vector<std::string> passed;
  tracePath(directory, &passed);
  std::erase_if(passed, [](const std::string& entry) {
    return !linkText(entry) || isWithin(homeDirectory(), parentOf(entry));
  });
  return passed;
}

// As `current -> 2.1` does. Such a link reaches nothing but what came with it.
bool leadsDownwards(const std::string& link) { return isWithin(tracePath(link), parentOf(link)); }

// `npm link` puts one where a global package would lie. A package's own links lie deeper.
bool standsForGlobalModule(const std::string& link) {
  const std::string directory = parentOf(link);
  const std::string modules = nameOf(directory).starts_with('@') ? parentOf(directory) : directory;
  return modules.ends_with("/lib/node_modules") &&
         modules.find("/node_modules/") == std::string::npos;
}

// A link that a package has made picks a program just as a #! line does.
std::vector<std::string> installationBehindLink(const std::string& program,
                                                const std::string& start) {
  const std::string prefix = parentOf(parentOf(program));
  const bool isOfProject = isWithin(prefix, start) && !isWithin(homeDirectory(), start);
  const bool isModule = prefix.find("/node_modules/") != std::string::npos;
  if ((isOfProject || isModule) && nameOf(parentOf(program)) != "shims") {
    return installationOf(program);
  }
  std::vector<std::string> parts = installationForScript(program, start);
  std::erase_if(parts, [&](const std::string& part) { return isWithin(start, part); });
  parts.push_back(program);
  return parts;
}

// Each link on the way may lie in an installation of its own, as a virtual environment's does.
void grantRunnable(FilePolicy& files, std::string program, const std::string& start, int depth) {
  if (depth > kMaxInterpreters || !isProgram(program)) {
    return;
  }
  // A link on PATH speaks for its target, and a link there only for its own directory.
  std::string vouchedTree;
  for (int links = 0; links < kMaxLinks; ++links) {
    const std::vector<std::string> foreign = foreignLinksTo(parentOf(program));
    const std::string directory = tracePath(parentOf(program));
    program = joinPath(directory, nameOf(program));
    // A directory in its place would be granted whole.
    if (!isProgram(program)) {
      return;
    }
    const bool isVouchedFor = isWithin(directory, vouchedTree) &&
                              std::ranges::all_of(foreign, [](const std::string& link) {
                                return leadsDownwards(link) || standsForGlobalModule(link);
                              });
    const bool isShim = nameOf(directory) == "shims";
    const bool isNamed = links == 0 && foreign.empty();
    const bool isUsersChoice = depth == 0 && (isNamed || (isVouchedFor && !isShim));
    if ((files.rightsOn(directory) & kMayRead) == 0) {
      const auto otherwise = depth == 0 ? installationBehindLink : installationForScript;
      for (const std::string& part :
           isUsersChoice ? installationOf(program) : otherwise(program, start)) {
        // The turn of a link's target comes next.
        if (part != program || !linkText(part)) {
          files.grantIfNew(part);
        }
      }
    }
    if (isShim && (isUsersChoice || isOnPath(directory))) {
      grantVersionFiles(files, start);
    }
    const auto text = linkText(program);
    if (!text) {
      break;
    }
    vouchedTree = isVouchedFor ? directory : "";
    if (isOnPath(directory)) {
      vouchedTree = "/";
    }
    program = joinPath(directory, *text);
  }
  for (const std::string& interpreter : interpretersOf(program, start)) {
    grantRunnable(files, interpreter, start, depth + 1);
  }
}

}  // namespace

std::vector<std::string> interpretersOf(const std::string& script, const std::string& start) {
  constexpr std::size_t kLineSize = 256;  // execve(2)
  std::string line = readStart(script, kLineSize);
  if (!line.starts_with("#!")) {
    return {};
  }
  line = line.substr(2, line.find_first_of(std::string_view("\n\0", 2)) - 2);
  std::ranges::replace(line, '\t', ' ');
  std::vector<std::string> words = splitAt(line, ' ');
  std::erase(words, "");
  if (words.empty()) {
    return {};
  }
  std::vector<std::string> programs{joinPath(start, words[0])};
  if (const auto name = nameRunByEnv(words); name && isSystemEnv(programs[0])) {
    for (const std::string& directory : searchPath(start)) {
      if (std::string file = joinPath(directory, *name); isProgram(file)) {
        programs.push_back(std::move(file));
        break;
      }
    }
  }
  return programs;
}

void grantProgram(FilePolicy& files, const chaperone::Launch& launch,
                  const std::string& startDirectory) {
  grantRunnable(files, joinPath(startDirectory, launch.program), startDirectory, 0);
  for (const std::string& path : launch.neededFiles) {
    files.grantIfNew(joinPath(startDirectory, path));
  }
}

void grantSearchPath(FilePolicy& files, const std::string& startDirectory) {
  // What lies there, such as .venv/bin, is the command's to point elsewhere for the next run.
  const auto passesProject = [&](const std::string& path) {
    std::vector<std::string> passed;
    tracePath(path, &passed);
    return std::ranges::any_of(passed, [&](const std::string& part) {
      return isWithin(part, startDirectory) || files.mayChangeEntry(part);
    });
  };
  for (const std::string& entry : searchPathAsWritten()) {
    if (!entry.starts_with('/') || !isDirectory(entry) || passesProject(entry)) {
      continue;
    }
    const std::string directory = tracePath(entry);
    if ((files.rightsOn(directory) & kMayRead) != 0) {
      continue;
    }
    for (const std::string& name : entriesOf(directory)) {
      if (const std::string program = joinPath(directory, name);
          isProgram(program) && !passesProject(program)) {
        grantRunnable(files, program, startDirectory, 0);
      }
    }
  }
}

std::vector<std::string> installationOf(const std::string& program) {
  const std::string directory = parentOf(program);
  const std::string prefix = parentOf(directory);
  const std::string home = homeDirectory();
  if (parentOf(prefix) == "/" || isWithin(home, prefix)) {
    return {program};
  }
  if (nameOf(directory) == "shims" && isDirectory(joinPath(prefix, "versions"))) {
    return {prefix};
  }
  if (nameOf(directory) != "bin") {
    return {program};
  }
  std::vector<std::string> parts;
  const std::array data{realPath(joinPath(home, ".local/share")),
                        realPath(userDirectory("XDG_DATA_HOME", ".local/share"))};
  for (const char* name : {"bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"}) {
    // A link could lead anywhere, and ~/.local/share is where programs keep the user's data.
    const std::string part = joinPath(prefix, name);
    const auto status = entryStatusOf(part);
    const bool holdsData =
        part.ends_with("/.local/share") || std::ranges::any_of(data, [&](const auto& place) {
          return place && isWithin(*place, part);
        });
    if (status && !S_ISLNK(status->st_mode) && !holdsData) {
      parts.push_back(part);
    }
  }
  return parts;
}

}  // namespace confine
