#pragma once

#include <fcntl.h>

#include <string>
#include <vector>

#include "chaperone/file_facts.h"

namespace chaperone {

// One directory entry that a lookup reads.
struct WalkStep {
  std::string path;     // absolute, with no link before its last component
  FileFacts facts;      // of the entry itself
  FileFacts directory;  // that holds it
  std::string linkText;
  std::string remainder;  // of the name, still to be looked up after this entry

  bool isFollowed = false;  // it is a symbolic link, and the lookup goes through it
  OpenFile destination;     // where that link alone leads
};

// A lookup as it went at one moment. No lock keeps the facts true.
struct Walk {
  // In order, those in the text of links too. "." and ".." are none, nor is anything in /proc.
  std::vector<WalkStep> steps;

  WalkStep end;    // what the name means; of a lookup that broke off, only a guess at the path
  OpenFile entry;  // the same with the last component unfollowed

  bool followsLast = false;  // a link in the last place would be followed, or none can be there
  int dirfd = AT_FDCWD;      // where a relative name starts
};

}  // namespace chaperone
