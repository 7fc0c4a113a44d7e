// `chaperone residue`.

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <optional>

#include "arch/linux/report/memory_image.h"
#include "chaperone/descriptor.h"
#include "chaperone/errors.h"
#include "monitor/copy_search.h"
#include "monitor/subcommands.h"
#include "runtime/base/command_line.h"
#include "runtime/base/printable.h"

namespace chaperone {
namespace {

constexpr std::size_t kLongestNeedle = 64 << 10;
constexpr std::size_t kChunkSize = 1 << 20;

struct Request {
  std::string target;
  std::string needleFile;
};

Request parseRequest(Words words) {
  constexpr std::array kOptions{KnownOption{"needle-file", Takes::Value}};
  constexpr const char* kUsage =
      "residue takes one process id or core file, and one --needle-file FILE";
  const CommandLine line = parseCommandLine(words, {.options = kOptions, .advice = kUsage});
  if (line.operands.size() != 1 || line.options.size() != 1) {
    throw Error(kUsage);
  }
  return {line.operands.front(), line.options.front().value};
}

// What an editor or `echo` adds is left out. That can only find more copies, never fewer.
std::string readNeedle(const std::string& path) {
  const Descriptor file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY));
  std::string needle(kLongestNeedle + 1, '\0');
  std::size_t size = 0;
  for (ssize_t count = 1; count > 0 && size < needle.size();
       size += static_cast<std::size_t>(count)) {
    count = file ? ::read(file.get(), &needle[size], needle.size() - size) : -1;
    if (count < 0) {
      throw Error(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
    }
  }
  if (size > kLongestNeedle) {
    throw Error(fmt::format("{} is over the limit of 64 KiB for a secret", path));
  }
  needle.resize(size);
  needle.erase(0, needle.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  if (needle.ends_with('\n')) {
    needle.resize(needle.size() - (needle.ends_with("\r\n") ? 2 : 1));
  }
  if (needle.empty()) {
    throw Error(fmt::format("{} is empty; it must hold the secret to look for", path));
  }
  return needle;
}

MemoryImage openImage(const std::string& target) {
  int pid = 0;
  const auto [end, error] = std::from_chars(target.data(), target.data() + target.size(), pid);
  return error == std::errc{} && end == target.data() + target.size() ? openProcessImage(pid)
                                                                      : openCoreImage(target);
}

void searchRegion(const MemoryImage& image, const ImageRegion& region, CopySearch& search,
                  Copies& copies) {
  std::string chunk;
  for (MemoryRange part : region.parts) {
    while (!part.empty()) {
      chunk.resize(std::min<std::uint64_t>(part.size(), kChunkSize));
      const ssize_t count =
          ::pread(image.file.get(), chunk.data(), chunk.size(), static_cast<off_t>(part.begin));
      if (count <= 0) {
        break;  // a device's memory, or it has just been unmapped
      }
      chunk.resize(static_cast<std::size_t>(count));
      search.feed(part.begin, chunk, copies);
      part.begin += chunk.size();
    }
  }
}

void printRow(std::uint64_t count, const ImageRegion& region, std::string_view remark) {
  if (count > 0) {
    const std::string place =
        region.range.empty() ? "-" : fmt::format("{:x}-{:x}", region.range.begin, region.range.end);
    fmt::print("{:>8}  {:<25}  {}{}\n", count, place, printable(region.name), remark);
  }
}

}  // namespace

int residueCommand(Words words) {
  const Request request = parseRequest(words);
  const std::string needle = readNeedle(request.needleFile);
  CopySearch search(needle);
  const MemoryImage image = openImage(request.target);
  std::vector<Copies> found(image.regions.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    searchRegion(image, image.regions[i], search, found[i]);
  }
  search.finish();
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    printRow(found[i].whole, image.regions[i], "");
    printRow(found[i].partial, image.regions[i],
             fmt::format(" (partial, up to {} of {} bytes)", found[i].longestPart, needle.size()));
    total += found[i].whole + found[i].partial;
  }
  fmt::print("{:>8}  total\n", total);
  return 0;
}

}  // namespace chaperone
