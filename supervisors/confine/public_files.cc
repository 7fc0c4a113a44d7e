#include "public_files.h"

#include "paths.h"

namespace confine {

bool collectPublic(const std::string& path, std::string_view searched,
                   std::vector<std::string>& parts) {
  const auto status = entryStatusOf(path);
  if (!status || S_ISLNK(status->st_mode)) {
    return true;
  }
  const mode_t needed = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
  if ((status->st_mode & needed) != needed) {
    return false;
  }
  const std::size_t before = parts.size();
  bool isWhole = true;
  if (S_ISDIR(status->st_mode) && (isWithin(path, searched) || isWithin(searched, path))) {
    for (const std::string& name : entriesOf(path)) {
      isWhole = collectPublic(joinPath(path, name), searched, parts) && isWhole;
    }
  }
  if (isWhole) {
    parts.resize(before);
    parts.push_back(path);
  }
  return isWhole;
}

}  // namespace confine
