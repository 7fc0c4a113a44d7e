#pragma once

#include <span>
#include <string>

namespace chaperone {

using Words = std::span<const std::string>;

// The whole of main() for a program that carries out a subcommand. `run` gets the words after the
// program's name and returns the exit status; an exception becomes a message and status 125.
int runCompanion(int argc, char** argv, int (*run)(Words));

}  // namespace chaperone
