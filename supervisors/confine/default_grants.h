#pragma once

#include <string>
#include <vector>

#include "chaperone/launch.h"
#include "file_policy.h"

// What a command may use with no rule.

namespace confine {

void grantSystem(FilePolicy& files);

// The program, its interpreters, and the installations that they belong to.
void grantProgram(FilePolicy& files, const chaperone::Launch& launch,
                  const std::string& startDirectory);

// The regular files on the command line. Returns the descriptors that are named there.
std::vector<int> grantArguments(FilePolicy& files, const std::vector<std::string>& command,
                                const std::string& startDirectory);

// Lets the file behind an inherited descriptor be opened again, as /dev/stdout does.
void grantStream(FilePolicy& files, int fd);

bool isInherited(int fd);

// What to read in order to run a program: the parts of its installation, or else just the file.
std::vector<std::string> installationOf(const std::string& program);

// The directories of PATH, made absolute.
std::vector<std::string> searchPath(const std::string& startDirectory);

}  // namespace confine
