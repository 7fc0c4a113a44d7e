#include "runtime/loading/plugin_loader.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <optional>

#include "chaperone/descriptor.h"
#include "runtime/base/elf_reader.h"

namespace chaperone {
namespace {

constexpr off_t kMaxLibrarySize = off_t{1} << 30;
constexpr std::size_t kMaxAbiLength = 64;

std::optional<std::string> findAbi(std::string_view image) {
  constexpr std::string_view kMarker = CHAPERONE_ABI_MARKER;
  // The constants follow the code, so most of a library need not be read.
  const auto search = [&](std::string_view part) {
    return ::memmem(part.data(), part.size(), kMarker.data(), kMarker.size());
  };
  const void* found = search(image.substr(image.size() / 2));
  found = found != nullptr ? found : search(image);
  if (found == nullptr) {
    return std::nullopt;
  }
  const auto offset = static_cast<std::size_t>(static_cast<const char*>(found) - image.data());
  const std::string_view abi = image.substr(offset + kMarker.size(), kMaxAbiLength);
  return std::string(abi.substr(0, abi.find('\0')));
}

// dlopen(3) would map the missing part and die of SIGBUS. The section table ends the file.
bool isCutShort(const GElf_Ehdr& header, std::size_t size) {
  return header.e_shoff + (std::size_t{header.e_shnum} * header.e_shentsize) > size;
}

std::optional<std::string> readAbi(const std::string& file) {
  const Descriptor fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0) {
    throw Error(fmt::format("cannot open supervisor {}: {}", file, std::strerror(errno)));
  }
  if (status.st_size > kMaxLibrarySize) {
    throw Error(fmt::format("{} is over the limit of 1 GiB for a supervisor", file));
  }
  if (!S_ISREG(status.st_mode) || status.st_size == 0) {
    return std::nullopt;
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  void* image = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd.get(), 0);
  if (image == MAP_FAILED) {
    throw Error(fmt::format("cannot read supervisor {}: {}", file, std::strerror(errno)));
  }
  const std::string_view bytes(static_cast<const char*>(image), size);
  const std::optional<GElf_Ehdr> header = elfHeaderOf(bytes);
  std::optional<std::string> abi = header ? findAbi(bytes) : std::nullopt;
  ::munmap(image, size);
  if (header && abi && isCutShort(*header, size)) {
    throw Error(fmt::format("{} is cut short; copy or build it again", file));
  }
  return abi;
}

Error notASupervisor(const std::string& file) {
  return Error{fmt::format(
      "{} is not a supervisor: expected a shared library made with CHAPERONE_SUPERVISOR", file)};
}

}  // namespace

Plugin loadPlugin(const std::string& file) {
  const std::optional<std::string> abi = readAbi(file);
  if (!abi) {
    throw notASupervisor(file);
  }
  if (*abi != CHAPERONE_ABI) {
    throw Error(fmt::format(
        "{} was built for plug-in ABI {}, and this is {}; rebuild it with this Chaperone's headers",
        file, *abi, CHAPERONE_ABI));
  }
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(fmt::format("cannot load supervisor {}", ::dlerror()));
  }
  auto* describe = reinterpret_cast<void (*)(Plugin&)>(::dlsym(library, "chaperoneDescribe"));
  if (describe == nullptr) {
    throw notASupervisor(file);
  }
  Plugin plugin;
  describe(plugin);
  return plugin;
}

std::string libraryOf(const Plugin& plugin) {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(plugin.create), &library);
  return library.dli_fname;
}

}  // namespace chaperone
