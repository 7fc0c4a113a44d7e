#include "memory_limit.h"

#include <linux/kcmp.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>
#include <utility>
#include <vector>

#include "file_trees.h"
#include "paths.h"
#include "proc_facts.h"

namespace confine {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kKibi = 1024;
constexpr std::uint64_t kMebi = kKibi * kKibi;
constexpr std::uint64_t kKernelBytesPerThread = 24 * kKibi;
constexpr std::uint64_t kFastestGrowthPerMillisecond = 8 * kMebi;
constexpr std::chrono::milliseconds kShortestPause = 5ms;
constexpr std::chrono::milliseconds kLongestPause = 200ms;
constexpr int kPausePerTimeSpent = 4;

struct Use {
  int tid;
  int parent;
  std::uint64_t own;     // anonymous pages, in memory or swapped out
  std::uint64_t shared;  // mapped pages of files that lie in memory
  std::uint64_t other;
};

std::uint64_t bytesIn(const std::string& text, std::string_view key) {
  return numberIn(text, key).value_or(0) * kKibi;
}

// Quick, but pages that several processes share count for each.
Use estimate(int pid) {
  int tid = pid;
  std::string status = readProc(pid, "status");
  if (!numberIn(status, "RssAnon")) {
    // A first thread that has left shows no memory.
    for (const std::string& name : entriesOf(procOf(pid) + "/task")) {
      if (!numberIn(status, "RssAnon")) {
        tid = parseNumber(name, INT_MAX).value_or(pid);
        status = readProc(tid, "status");
      }
    }
  }
  return {.tid = tid,
          .parent = static_cast<int>(numberIn(status, "PPid").value_or(0)),
          .own = bytesIn(status, "RssAnon") + bytesIn(status, "VmSwap"),
          .shared = bytesIn(status, "RssShmem"),
          .other = bytesIn(status, "VmPTE") + bytesIn(status, "HugetlbPages") +
                   (numberIn(status, "Threads").value_or(0) * kKernelBytesPerThread)};
}

// A process that hides its pages keeps the estimate.
void refine(Use& use, const chaperone::RtIfc& runtime) {
  if (runtime.isInTree(use.parent) &&
      ::syscall(SYS_kcmp, use.tid, use.parent, KCMP_VM, 0, 0) == 0) {
    use = {};  // as between vfork and exec
  } else if (const std::string shares = readProc(use.tid, "smaps_rollup");
             numberIn(shares, "Pss_Anon")) {
    use.own = bytesIn(shares, "Pss_Anon") + bytesIn(shares, "SwapPss");
    use.shared = bytesIn(shares, "Pss_Shmem");
  } else {
    use = estimate(use.tid);  // it may have ended since
  }
}

std::uint64_t inMemoryFiles(const std::vector<Use>& uses) {
  std::map<ino_t, std::uint64_t> sizes;
  for (const Use& use : uses) {
    const std::string directory = procOf(use.tid) + "/fd";
    for (const std::string& fd : entriesOf(directory)) {
      const std::string link = joinPath(directory, fd);
      if (const auto status =
              linkText(link).value_or("").starts_with("/memfd:") ? statusOf(link) : std::nullopt) {
        sizes[status->st_ino] = static_cast<std::uint64_t>(status->st_blocks) * S_BLKSIZE;
      }
    }
  }
  std::uint64_t sum = 0;
  for (const auto& [inode, size] : sizes) {
    sum += size;
  }
  return sum;
}

std::uint64_t inTreeIfInMemory(const std::string& top) {
  std::uint64_t sum = 0;
  if (struct statfs system{}; ::statfs(top.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC) {
    visitTree(top, [&](const std::string& /*name*/, const struct statx& file) {
      sum +=
          file.stx_blocks * S_BLKSIZE / (S_ISREG(file.stx_mode) ? std::max(file.stx_nlink, 1U) : 1);
      return true;
    });
  }
  return sum;
}

// Of shared memory, the files are mostly those that are mapped.
std::uint64_t total(const std::vector<Use>& uses, std::uint64_t inFiles) {
  std::uint64_t sum = 0;
  std::uint64_t mapped = 0;
  for (const Use& use : uses) {
    sum += use.own + use.other;
    mapped += use.shared;
  }
  return sum + std::max(mapped, inFiles);
}

}  // namespace

MemoryLimit::MemoryLimit(Rule rule) : rule_(std::move(rule)) {
  constexpr double kK = kKibi;
  constexpr double kM = kK * kK;
  constexpr double kG = kM * kK;
  constexpr double kT = kG * kK;
  const std::optional<double> bytes = parseAmount(rule_.value, {{"", 1},
                                                                {"K", kK},
                                                                {"KB", kK},
                                                                {"KiB", kK},
                                                                {"M", kM},
                                                                {"MB", kM},
                                                                {"MiB", kM},
                                                                {"G", kG},
                                                                {"GB", kG},
                                                                {"GiB", kG},
                                                                {"T", kT},
                                                                {"TB", kT},
                                                                {"TiB", kT}});
  if (!bytes || *bytes < kM || *bytes > kT * kM) {
    rule_.reject("give a size of at least 1M, such as 500M or 1.5G; a bare number counts bytes");
  }
  most_ = static_cast<std::uint64_t>(*bytes);
}

Clock::time_point MemoryLimit::enforce(chaperone::RtIfc& runtime, const Sandbox& sandbox) {
  const Clock::time_point start = Clock::now();
  if (start < nextLook_) {
    return nextLook_;
  }
  std::vector<Use> uses;
  for (const int pid : runtime.treeProcesses()) {
    uses.push_back(estimate(pid));
  }
  const std::uint64_t inFiles = (mayHaveMemoryFiles_ ? inMemoryFiles(uses) : 0) +
                                inTreeIfInMemory(sandbox.directory.path()) +
                                sandbox.ipc.bytesInMemory();
  if (total(uses, inFiles) > most_) {
    for (Use& use : uses) {
      refine(use, runtime);
    }
  }
  const std::uint64_t used = total(uses, inFiles);
  if (used > most_) {
    if (!std::exchange(hasBitten_, true)) {
      runtime.killTree("the command uses " + std::to_string((used + kMebi - 1) / kMebi) +
                           " MiB of memory, and is killed: " + rule_.asOption(),
                       {});
    }
    return nextLook_ = start + kLongestPause;
  }
  const std::chrono::milliseconds safe((most_ - used) / kFastestGrowthPerMillisecond);
  const Clock::time_point now = Clock::now();
  return nextLook_ =
             now + std::max<Clock::duration>(std::clamp(safe, kShortestPause, kLongestPause),
                                             (now - start) * kPausePerTimeSpent);
}

}  // namespace confine
