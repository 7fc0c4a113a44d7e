#include "runtime/unwind/debug_files.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>

#include <vector>

namespace chaperone {
namespace {

constexpr std::string_view kDebugDirectory = "/usr/lib/debug";
constexpr std::size_t kLongestBuildId = 64;

std::string directoryOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::vector<std::string> pathsFor(std::string_view buildId) {
  if (buildId.empty() || buildId.size() > kLongestBuildId) {
    return {};
  }
  std::string digits;
  for (const char byte : buildId) {
    digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return {fmt::format("{}/.build-id/{}.debug", kDebugDirectory, digits.insert(2, "/"))};
}

// A container's debug files may be installed inside it or outside.
NamedElf findFirst(const std::vector<std::string>& paths, const Reach& reach,
                   const std::function<bool(const ElfFile&)>& matches) {
  for (const std::string& path : paths) {
    for (const std::string& ours : {reach(path), path}) {
      std::unique_ptr<ElfFile> file = ElfFile::open(ours);
      if (file && !file->sections().empty() && file->loadedSize("") <= ElfFile::kMostBytes &&
          matches(*file)) {
        return {std::move(file), path};
      }
    }
  }
  return {};
}

}  // namespace

NamedElf findDebugFile(const NamedElf& module, const Reach& reach) {
  const std::string_view buildId = module.file->buildId();
  std::vector<std::string> paths = pathsFor(buildId);
  GElf_Word checksum = 0;
  const char* link = dwelf_elf_gnu_debuglink(module.file->get(), &checksum);
  if (link != nullptr && module.path.starts_with('/') &&
      std::string_view(link).find('/') == std::string_view::npos) {
    const std::string directory = directoryOf(module.path);
    paths.push_back(directory + link);
    paths.push_back(directory + ".debug/" + link);
    paths.push_back(std::string(kDebugDirectory) + directory + link);
  }
  std::erase(paths, module.path);
  return findFirst(paths, reach, [&](const ElfFile& file) {
    return buildId.empty() ? file.checksum() == checksum : file.buildId() == buildId;
  });
}

NamedElf findSupplement(const NamedElf& debugFile, const std::string& link,
                        std::string_view buildId, const Reach& reach) {
  std::vector<std::string> paths = pathsFor(buildId);
  paths.push_back(link.starts_with('/') ? link : directoryOf(debugFile.path) + link);
  return findFirst(paths, reach, [&](const ElfFile& file) { return file.buildId() == buildId; });
}

}  // namespace chaperone
