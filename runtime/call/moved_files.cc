#include "runtime/call/moved_files.h"

#include <fmt/format.h>
#include <fts.h>

#include <array>
#include <cerrno>
#include <memory>

#include "chaperone/errors.h"
#include "runtime/base/file_status.h"

namespace chaperone {
namespace {

constexpr std::size_t kMaxVisited = 100'000;

[[noreturn]] void refuse(const std::string& directory, std::string_view cause) {
  throw ArgumentError(EXDEV, ArgumentError::Blame::Monitor,
                      fmt::format("cannot check each name in {}: {}", directory, cause));
}

}  // namespace

void visitMovedFiles(const std::string& directory, const FileFacts& facts,
                     const MovedFileVisitor& visit) {
  std::string root = directory;
  const std::array<char*, 2> roots{root.data(), nullptr};
  const std::unique_ptr<FTS, int (*)(FTS*)> tree(
      ::fts_open(roots.data(), FTS_PHYSICAL | FTS_NOCHDIR, nullptr), ::fts_close);
  const FTSENT* entry = tree ? ::fts_read(tree.get()) : nullptr;
  if (entry == nullptr || entry->fts_info != FTS_D || entry->fts_statp->st_dev != facts.device ||
      entry->fts_statp->st_ino != facts.inode) {
    refuse(directory, "the monitor does not see it");
  }
  for (std::size_t visited = 0; (entry = ::fts_read(tree.get())) != nullptr;) {
    if (entry->fts_info == FTS_DP || entry->fts_errno == ENOENT) {
      continue;
    }
    if (entry->fts_errno != 0) {
      refuse(directory, fmt::format("{} cannot be read", entry->fts_path));
    }
    if (++visited > kMaxVisited) {
      refuse(directory, fmt::format("it holds over {}", kMaxVisited));
    }
    if (!visit(entry->fts_path + directory.size(), factsOf(*entry->fts_statp))) {
      return;
    }
  }
  if (errno != 0) {
    refuse(directory, "the listing broke off");
  }
}

}  // namespace chaperone
