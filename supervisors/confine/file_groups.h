#pragma once

#include <set>
#include <string>

#include "rules.h"

// When several files stand for their directory.

namespace confine {

using Paths = std::set<std::string>;

bool hasAncestorIn(const Paths& trees, std::string path);

// A secret in a tree is not covered by it, since a rule for the tree may leave that out.
void dropCovered(Paths& paths, const Paths& trees);

// True also if it is too large to tell.
bool holdsSecrets(const std::string& directory);

// Whether files that were read or written there may become a rule for all of it.
bool mayStandForAll(const std::string& directory, Word word, const std::string& startDirectory);

// Replaces files by their directories. One that was listed as well needs fewer.
void group(Paths& paths, const Paths& listed, Word word, const std::string& startDirectory);

// Takes out those of which several in a directory have one ending. Returns DIRECTORY/*.ENDING.
Paths groupByEnding(Paths& paths);

}  // namespace confine
