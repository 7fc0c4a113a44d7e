// `chaperone residue`.

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <optional>

#include "arch/linux/memory_image.h"
#include "chaperone/errors.h"
#include "monitor/subcommands.h"
#include "runtime/descriptor.h"
#include "runtime/printable.h"

namespace chaperone {
namespace {

constexpr std::size_t kLongestNeedle = 64 << 10;
constexpr std::size_t kChunkSize = 1 << 20;
constexpr std::string_view kNeedleOption = "--needle-file";

struct Request {
  std::string target;
  std::string needleFile;
};

Request parseRequest(Words words) {
  std::vector<std::string> targets;
  std::vector<std::string> files;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == kNeedleOption && i + 1 < words.size()) {
      files.push_back(words[++i]);
    } else if (word.starts_with(kNeedleOption) && word.find('=') == kNeedleOption.size()) {
      files.push_back(word.substr(kNeedleOption.size() + 1));
    } else if (word.starts_with('-') && word != kNeedleOption) {
      throw Error(fmt::format("unknown option '{}'; residue takes {}", word, kNeedleOption));
    } else {
      targets.push_back(word);
    }
  }
  if (targets.size() != 1 || files.size() != 1) {
    throw Error("residue takes one process id or core file, and one --needle-file FILE");
  }
  return {targets.front(), files.front()};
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

// Counts copies that do not overlap, in pieces that arrive in order and may or may not touch.
class Search {
 public:
  explicit Search(std::string needle) : needle_(std::move(needle)) {}

  // Those that end in this piece.
  std::uint64_t count(std::uint64_t address, std::string_view piece) {
    if (address != next_) {
      window_.clear();
    }
    next_ = address + piece.size();
    window_ += piece;
    std::uint64_t copies = 0;
    std::size_t done = 0;
    while (const void* found = ::memmem(window_.data() + done, window_.size() - done,
                                        needle_.data(), needle_.size())) {
      ++copies;
      done = static_cast<std::size_t>(static_cast<const char*>(found) - window_.data()) +
             needle_.size();
    }
    window_.erase(0, std::max(done, window_.size() - std::min(window_.size(), needle_.size() - 1)));
    return copies;
  }

 private:
  std::string needle_;
  std::string window_;
  std::uint64_t next_ = 0;
};

std::uint64_t countIn(const MemoryImage& image, const ImageRegion& region, Search& search) {
  std::uint64_t copies = 0;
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
      copies += search.count(part.begin, chunk);
      part.begin += chunk.size();
    }
  }
  return copies;
}

}  // namespace

int residueCommand(Words words) {
  const Request request = parseRequest(words);
  Search search(readNeedle(request.needleFile));
  const MemoryImage image = openImage(request.target);
  std::uint64_t total = 0;
  for (const ImageRegion& region : image.regions) {
    if (const std::uint64_t copies = countIn(image, region, search); copies > 0) {
      const std::string place =
          region.range.empty() ? "-"
                               : fmt::format("{:x}-{:x}", region.range.begin, region.range.end);
      fmt::print("{:>8}  {:<25}  {}\n", copies, place, printable(region.name));
      total += copies;
    }
  }
  fmt::print("{:>8}  total\n", total);
  return 0;
}

}  // namespace chaperone
