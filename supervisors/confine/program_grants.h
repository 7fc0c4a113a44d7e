#pragma once

#include <string>
#include <vector>

#include "chaperone/launch.h"
#include "file_policy.h"

// What a command may read with no rule, so that its program can run.

namespace confine {

inline constexpr int kMaxInterpreters = 5;  // execve(2)

// The program, its interpreters, and the installations that they belong to.
void grantProgram(FilePolicy& files, const chaperone::Launch& launch,
                  const std::string& startDirectory);

// The programs in the directories that PATH names in full, with their installations.
void grantSearchPath(FilePolicy& files, const std::string& startDirectory);

// The program that a script's first line names, and after env(1) the one which that would run.
std::vector<std::string> interpretersOf(const std::string& script, const std::string& start);

// What to read in order to run a program: the parts of its installation, or else just the file.
std::vector<std::string> installationOf(const std::string& program);

}  // namespace confine
