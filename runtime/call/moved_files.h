#pragma once

#include <functional>
#include <string>

#include "chaperone/file_facts.h"

namespace chaperone {

// Gets the part of a name after the directory's, with its first slash. False ends the visit.
using MovedFileVisitor = std::function<bool(const std::string& rest, const FileFacts& facts)>;

// Shows all that lies in a directory which is about to be renamed. If it cannot, it throws an
// ArgumentError with EXDEV, on which mv(1) moves the files one by one.
void visitMovedFiles(const std::string& directory, const FileFacts& facts,
                     const MovedFileVisitor& visit);

}  // namespace chaperone
