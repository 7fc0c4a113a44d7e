#pragma once

#include <string>
#include <vector>

#include "chaperone/launch.h"
#include "file_policy.h"

// What a command may use with no rule.

namespace confine {

inline constexpr int kMaxInterpreters = 5;  // execve(2)

// For reading, if it exists and is not readable yet.
void grantIfNew(FilePolicy& files, const std::string& path);

void grantSystem(FilePolicy& files);

// The program, its interpreters, and the installations that they belong to.
void grantProgram(FilePolicy& files, const chaperone::Launch& launch,
                  const std::string& startDirectory);

// The program that a script's first line names, and after env(1) the one which that would run.
std::vector<std::string> interpretersOf(const std::string& script, const std::string& start);

// Lets the file behind an inherited descriptor be opened again, as /dev/stdout does.
void grantStream(FilePolicy& files, int fd);

bool isInherited(int fd);

// What to read in order to run a program: the parts of its installation, or else just the file.
std::vector<std::string> installationOf(const std::string& program);

// The directories of PATH, made absolute.
std::vector<std::string> searchPath(const std::string& startDirectory);

}  // namespace confine
