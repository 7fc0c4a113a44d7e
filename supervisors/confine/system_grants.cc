#include "system_grants.h"

#include <unistd.h>

#include <array>

#include "paths.h"
#include "public_files.h"

namespace confine {
namespace {

// Where /bin is a link into /usr, it needs no rule of its own.
constexpr std::array kSystemTrees{"/bin",
                                  "/sbin",
                                  "/lib",
                                  "/lib32",
                                  "/lib64",
                                  "/libx32",
                                  "/proc",
                                  "/var/cache/fontconfig",
                                  "/var/lib/ghostscript",
                                  "/sys/devices/system/cpu",
                                  "/sys/kernel/mm/transparent_hugepage",
                                  "/etc/resolv.conf"};
constexpr std::array kDevices{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"};

// Root owns the secrets among the settings, and so needs no capability to read them.
void grantWithoutSecrets(FilePolicy& files, const char* tree, std::string_view settings) {
  const std::string real = tracePath(tree);
  std::vector<std::string> parts;
  if (::geteuid() != 0 || collectPublic(real, real + std::string(settings), parts)) {
    files.grant(real, kReadRights);
    return;
  }
  files.grant(real, kMayList);
  for (const std::string& part : parts) {
    files.grant(part, kReadRights);
  }
}

}  // namespace

void grantSystem(FilePolicy& files) {
  grantWithoutSecrets(files, "/usr", "/local/etc");
  grantWithoutSecrets(files, "/etc", "");
  for (const char* tree : kSystemTrees) {
    files.grantIfNew(tree);
  }
  for (const char* device : kDevices) {
    files.grant(device, kMayRead | kMayWrite);
  }
  // Each open of it makes a new pseudo-terminal.
  files.grant(tracePath("/dev/ptmx"), kMayRead | kMayWrite);
}

}  // namespace confine
