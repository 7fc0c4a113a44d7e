#pragma once

#include <functional>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/arguments.h"
#include "chaperone/file_facts.h"

namespace chaperone {

using FileTest = std::function<bool(const OpenFile&)>;

// At the entry of an exec: locks its program, and shows `accepts` each further file that the kernel
// will open to run it, until one is refused. These are the interpreter of each #! line, and then
// the ELF loader.
//
// Their names are held as a locked one is. So are the contents of each file for which
// `mayBeWritten` is true, provided that the supervisor locks the name of every call that opens a
// file for writing or truncates it. Throws ArgumentError if a file is missing or cannot be read.
CHAPERONE_API void lockInterpreters(Path program, const FileTest& accepts,
                                    const FileTest& mayBeWritten);

// The same files, for a record: nothing is locked.
CHAPERONE_API std::vector<OpenFile> findInterpreters(Path program);

}  // namespace chaperone
