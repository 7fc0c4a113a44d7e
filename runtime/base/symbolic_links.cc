#include "runtime/base/symbolic_links.h"

#include <filesystem>
#include <utility>

namespace chaperone {
namespace {

constexpr int kMaxLinks = 40;  // as in path_resolution(7)

// The root is the empty string here.
std::string follow(std::string directory, std::string_view name, bool followsLast, int& links) {
  if (name.starts_with('/')) {
    directory.clear();
  }
  for (std::size_t start = name.find_first_not_of('/'); start != std::string_view::npos;) {
    const std::size_t end = name.find('/', start);
    const std::string_view component = name.substr(start, end - start);
    start = name.find_first_not_of('/', end);
    if (component == "..") {
      directory.resize(directory.empty() ? 0 : directory.rfind('/'));
    } else if (component != ".") {
      std::string next = directory + '/' + std::string(component);
      std::error_code notALink;
      const std::string target = std::filesystem::read_symlink(next, notALink);
      const bool follows = followsLast || start != std::string_view::npos;
      directory = follows && !notALink && ++links <= kMaxLinks
                      ? follow(directory, target, true, links)
                      : std::move(next);
    }
  }
  return directory;
}

}  // namespace

std::string withoutLinks(std::string_view name, bool followsLast) {
  int links = 0;
  const std::string path = follow("", name, followsLast, links);
  return path.empty() ? "/" : path;
}

}  // namespace chaperone
