#include "arch/linux/launch/landlock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "chaperone/errors.h"

namespace chaperone {
namespace {

// Version 1 refuses every rename between directories, which breaks ordinary programs.
constexpr int kAbiWithRefer = 2;
constexpr int kAbiWithTruncate = 3;
constexpr int kAbiWithScopes = 6;

// Debian 12's header ends at version 2.
constexpr std::uint64_t kTruncate = std::uint64_t{1} << 14;
constexpr std::uint64_t kScopeSignal = 2;
struct RulesetAttributes {
  std::uint64_t files;
  std::uint64_t net;
  std::uint64_t scopes;
};

constexpr std::uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr std::uint64_t kArrange = LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                                   LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_DIR |
                                   LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                                   LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK |
                                   LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER;

std::uint64_t accessFor(FileRights rights, const Fence::Coverage& coverage) {
  const auto given = [&](FileRights right, std::uint64_t access) {
    return (rights & right) != 0 ? access : 0;
  };
  return given(kMayList, LANDLOCK_ACCESS_FS_READ_DIR) | given(kMayRead, kRead) |
         given(kMayWrite, LANDLOCK_ACCESS_FS_WRITE_FILE | (coverage.truncation ? kTruncate : 0)) |
         given(kMayArrange, kArrange);
}

void addRule(const Descriptor& ruleset, const Fence::Rule& rule, const Fence::Coverage& coverage) {
  const Descriptor file(::open(rule.path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (!file && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)) {
    return;
  }
  if (file && ::fstat(file.get(), &status) == 0) {
    const FileRights rights = rule.rights & (S_ISDIR(status.st_mode) ? ~0U : kMayRead | kMayWrite);
    const landlock_path_beneath_attr beneath{accessFor(rights, coverage), file.get()};
    // EBADFD stands for a pipe or a memory file, which Landlock never restricts.
    if (beneath.allowed_access == 0 ||
        ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &beneath, 0) ==
            0 ||
        errno == EBADFD) {
      return;
    }
  }
  throw Error(
      fmt::format("cannot give Landlock a rule for {}: {}", rule.path, std::strerror(errno)));
}

}  // namespace

int landlockAbi() {
  const auto own = static_cast<int>(std::max(
      ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION), 0L));
  const char* setting = std::getenv("CHAPERONE_LANDLOCK_ABI");
  const std::string_view text = setting != nullptr ? setting : "";
  if (text.empty()) {
    return own;
  }
  int most = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), most);
  if (error != std::errc{} || end != text.data() + text.size() || most < 0) {
    throw Error(fmt::format("CHAPERONE_LANDLOCK_ABI cannot be '{}'; use a number from 0 up", text));
  }
  return std::min(own, most);
}

Fence::Coverage fenceCoverage() {
  const int abi = landlockAbi();
  return {.files = abi >= kAbiWithRefer,
          .truncation = abi >= kAbiWithTruncate,
          .signals = abi >= kAbiWithScopes};
}

Descriptor buildRuleset(const Fence& fence) {
  const Fence::Coverage coverage = fenceCoverage();
  if (!coverage.files) {
    throw Error("a supervisor asks for a fence, and this kernel's Landlock is absent or too old");
  }
  const RulesetAttributes attributes{.files = accessFor(~0U, coverage),
                                     .scopes = coverage.signals ? kScopeSignal : 0};
  Descriptor ruleset(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
  if (!ruleset) {
    throw Error(fmt::format("cannot make a Landlock ruleset: {}", std::strerror(errno)));
  }
  for (const Fence::Rule& rule : fence.rules) {
    addRule(ruleset, rule, coverage);
  }
  return ruleset;
}

void enterRuleset(const Descriptor& ruleset) {
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) != 0) {
    throw Error(fmt::format("cannot enter the Landlock ruleset: {}", std::strerror(errno)));
  }
}

}  // namespace chaperone
