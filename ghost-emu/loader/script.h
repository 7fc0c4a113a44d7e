#pragma once

#include <string>
#include <vector>

#include "ghost-emu/loader/sysroot.h"

namespace chaperone::ghost {

// If `program` is a script whose #! lines lead to a SPARC program, replaces it and its arguments
// as execve(2) does. `name` is what the interpreter is to open. Throws LoadError.
void followInterpreters(std::string& program, std::string name, std::vector<std::string>& arguments,
                        const Sysroot& sysroot);

}  // namespace chaperone::ghost
