#include "arch/linux/report/init_on_free.h"

#include <dlfcn.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <optional>

#include "arch/linux/host/proc_files.h"

namespace chaperone {
namespace {

// The last one counts, and words behind "--" are init's. The kernel takes '-' for '_'.
std::optional<bool> readBootOption() {
  constexpr std::string_view kOption = " init_on_free=";
  std::string line = " " + readSmallFile("/proc/cmdline");
  line.resize(std::min(line.size(), line.find(" -- ")));
  std::ranges::replace(line, '-', '_');
  const std::size_t place = line.rfind(kOption);
  if (place == std::string::npos) {
    return std::nullopt;
  }
  const std::string value = line.substr(place + kOption.size());
  return value.find_first_of("1yYtT") == 0 || value.starts_with("on") || value.starts_with("ON");
}

// zlib is loaded only here, since every shared library adds to the start of every command.
std::string readCompressed(const char* path) {
  std::string text;
  void* zlib = ::dlopen("libz.so.1", RTLD_NOW);
  if (zlib == nullptr) {
    return text;
  }
  const auto open = reinterpret_cast<void* (*)(const char*, const char*)>(::dlsym(zlib, "gzopen"));
  const auto read = reinterpret_cast<int (*)(void*, void*, unsigned)>(::dlsym(zlib, "gzread"));
  const auto close = reinterpret_cast<int (*)(void*)>(::dlsym(zlib, "gzclose"));
  if (void* file = open(path, "r")) {
    std::array<char, 4096> chunk;
    for (int count = 0; (count = read(file, chunk.data(), chunk.size())) > 0;) {
      text.append(chunk.data(), static_cast<std::size_t>(count));
    }
    close(file);
  }
  ::dlclose(zlib);
  return text;
}

std::optional<bool> readBuildOption() {
  utsname system{};
  ::uname(&system);
  std::string options = readCompressed("/proc/config.gz");
  if (options.empty()) {
    options = readSmallFile(std::string("/boot/config-") + system.release);
  }
  if (options.empty()) {
    return std::nullopt;
  }
  return options.find("\nCONFIG_INIT_ON_FREE_DEFAULT_ON=y") != std::string::npos;
}

}  // namespace

Feature probeInitOnFree() {
  std::optional<bool> isOn = readBootOption();
  if (!isOn) {
    isOn = readBuildOption();
  }
  if (isOn == true) {
    return {"init_on_free", Feature::State::Good, "on: the kernel clears the memory that it frees"};
  }
  return {"init_on_free", Feature::State::Weaker,
          std::string(isOn ? "off" : "unknown") +
              ": freed kernel buffers keep their data, which shred cannot reach; boot with "
              "init_on_free=1"};
}

}  // namespace chaperone
