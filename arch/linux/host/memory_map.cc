#include "arch/linux/host/memory_map.h"

#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <array>
#include <cerrno>
#include <climits>
#include <optional>
#include <string>

#include "arch/linux/host/proc_files.h"

namespace chaperone {
namespace {

// struct procmap_query of Linux 6.11, which Debian 12's headers lack.
struct MapQuery {
  std::uint64_t size = sizeof(MapQuery);
  std::uint64_t queryFlags = 0x10;  // PROCMAP_QUERY_COVERING_OR_NEXT_VMA
  std::uint64_t address = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t flags = 0;
  std::uint64_t pageSize = 0;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  std::uint32_t deviceMajor = 0;
  std::uint32_t deviceMinor = 0;
  std::uint32_t nameSize = 0;
  std::uint32_t buildIdSize = 0;
  void* name = nullptr;
  void* buildId = nullptr;
};
constexpr unsigned long kMapQuery = _IOWR('f', 17, MapQuery);

// Nothing on a kernel without the request.
std::optional<std::vector<Mapping>> queryMappings(const Descriptor& maps, MemoryRange within) {
  std::vector<Mapping> found;
  std::array<char, PATH_MAX> name;
  for (std::uint64_t next = within.begin; next < within.end;) {
    MapQuery query{.address = next, .nameSize = name.size(), .name = name.data()};
    if (::ioctl(maps.get(), kMapQuery, &query) != 0) {
      return errno == ENOENT ? std::optional(found) : std::nullopt;
    }
    if (query.begin < within.end) {
      const auto has = [&](unsigned bit) { return ((query.flags >> bit) & 1) != 0; };
      found.push_back({{query.begin, query.end},
                       has(0),
                       has(1),
                       has(2),
                       has(3),
                       query.offset,
                       query.inode,
                       query.nameSize > 0 ? name.data() : "",
                       makedev(query.deviceMajor, query.deviceMinor)});
    }
    next = query.end;
  }
  return found;
}

// Until `visit` returns false.
template <class Visit>
void forEachLine(const Descriptor& maps, Visit visit) {
  std::string text;
  std::array<char, 4096> chunk;
  for (off_t offset = 0;;) {
    const ssize_t count = ::pread(maps.get(), chunk.data(), chunk.size(), offset);
    if (count <= 0) {
      return;
    }
    offset += count;
    text.append(chunk.data(), static_cast<std::size_t>(count));
    std::size_t start = 0;
    for (std::size_t end = 0; (end = text.find('\n', start)) != std::string::npos;) {
      if (!visit(std::string_view(text).substr(start, end - start))) {
        return;
      }
      start = end + 1;
    }
    text.erase(0, start);
  }
}

// BEGIN-END PERMISSIONS OFFSET DEVICE INODE NAME
Mapping parseLine(std::string_view line) {
  constexpr int kHex = 16;
  constexpr int kFieldsBeforeName = 5;
  const std::string_view rights = line.substr(line.find(' ') + 1, 4);
  const std::size_t colon = line.find(':');
  std::size_t name = 0;
  for (int field = 0; field < kFieldsBeforeName; ++field) {
    name = line.find_first_not_of(' ', line.find(' ', name));
  }
  return {{numberAt(line, 0, kHex).value_or(0),
           numberAt(line.substr(line.find('-') + 1), 0, kHex).value_or(0)},
          rights.at(0) == 'r',
          rights.at(1) == 'w',
          rights.at(2) == 'x',
          rights.at(3) == 's',
          numberAt(line, 2, kHex).value_or(0),
          numberAt(line, 4).value_or(0),
          std::string(line.substr(std::min(name, line.size()))),
          makedev(numberAt(line.substr(0, colon), 3, kHex).value_or(0),
                  numberAt(line.substr(colon + 1), 0, kHex).value_or(0))};
}

}  // namespace

std::vector<Mapping> readMappings(const Descriptor& maps, MemoryRange within) {
  if (std::optional<std::vector<Mapping>> queried = queryMappings(maps, within)) {
    return std::move(*queried);
  }
  std::vector<Mapping> found;
  forEachLine(maps, [&](std::string_view line) {
    Mapping mapping = parseLine(line);
    if (mapping.range.begin >= within.end) {
      return false;
    }
    if (mapping.range.end > within.begin) {
      found.push_back(std::move(mapping));
    }
    return true;
  });
  return found;
}

std::size_t countMappings(const Descriptor& maps) {
  std::size_t count = 0;
  forEachLine(maps, [&](std::string_view /*line*/) { return ++count > 0; });
  return count;
}

}  // namespace chaperone
