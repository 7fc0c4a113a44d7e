#include "memory_limit.h"

#include <linux/magic.h>
#include <sys/vfs.h>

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
  int pid;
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
  return {.pid = pid,
          .tid = tid,
          .parent = static_cast<int>(numberIn(status, "PPid").value_or(0)),
          .own = bytesIn(status, "RssAnon") + bytesIn(status, "VmSwap"),
          .shared = bytesIn(status, "RssShmem"),
          .other = bytesIn(status, "VmPTE") + bytesIn(status, "HugetlbPages") +
                   (numberIn(status, "Threads").value_or(0) * kKernelBytesPerThread)};
}

// A process that hides its pages keeps the estimate.
void refine(Use& use) {
  if (const std::string shares = readProc(use.tid, "smaps_rollup"); numberIn(shares, "Pss_Anon")) {
    use.own = bytesIn(shares, "Pss_Anon") + bytesIn(shares, "SwapPss");
    use.shared = bytesIn(shares, "Pss_Shmem");
  } else {
    use = estimate(use.pid);  // it may have ended since
  }
}

// Processes are read one after another, and each that ends meanwhile leaves its share to those
// read later, so one pass can count a page several times. The lesser of two readings is at most
// what the process had between the passes.
void measureShares(std::vector<Use>& uses) {
  std::ranges::for_each(uses, refine);
  for (Use& use : uses) {
    const Use first = use;
    refine(use);
    use.own = std::min(use.own, first.own);
    use.shared = std::min(use.shared, first.shared);
  }
}

// Until its exec, a child of vfork(2) shows its parent's memory. We know only how many such
// children a parent has, and take the largest that could be one. kcmp(2) could tell, but not in a
// container.
void discountBorrowers(std::vector<Use>& uses, const std::multimap<int, int>& lenders) {
  constexpr std::uint64_t kSlack = 8;
  for (const auto& [pid, tid] : lenders) {
    const auto lender = std::ranges::find(uses, pid, &Use::pid);
    const std::uint64_t most = lender != uses.end() ? lender->own + (lender->own / kSlack) : 0;
    const auto weight = [&, parent = pid](const Use& use) {
      return use.parent == parent && use.own <= most ? use.own : 0;
    };
    if (const auto borrower = std::ranges::max_element(uses, {}, weight); weight(*borrower) > 0) {
      *borrower = {.pid = borrower->pid, .tid = borrower->tid};
    }
  }
}

bool isInMemory(const std::string& path) {
  struct statfs system{};
  return ::statfs(path.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

using Sizes = std::map<std::pair<dev_t, ino_t>, std::uint64_t>;

void addOpenFiles(int tid, Sizes& sizes) {
  const std::string directory = procOf(tid) + "/fd";
  for (const std::string& fd : entriesOf(directory)) {
    const std::string link = joinPath(directory, fd);
    const auto status =
        linkText(link).value_or("").ends_with(" (deleted)") ? statusOf(link) : std::nullopt;
    if (status && status->st_nlink == 0 && isInMemory(link)) {
      sizes[{status->st_dev, status->st_ino}] =
          static_cast<std::uint64_t>(status->st_blocks) * S_BLKSIZE;
    }
  }
}

// Their pages stay when no process has them mapped in, and nothing shows how many there are.
void addSharedMappings(int tid, Sizes& sizes) {
  constexpr std::size_t kMaxSize = std::size_t{64} << 20;
  constexpr int kHex = 16;
  for (const std::string& line : splitAt(readStart(procOf(tid) + "/maps", kMaxSize), '\n')) {
    if (const std::vector<std::string> fields = line.ends_with(" /dev/zero (deleted)")
                                                    ? splitAt(line, ' ')
                                                    : std::vector<std::string>{};
        !fields.empty()) {
      const std::string& range = fields[0];
      std::uint64_t& size = sizes[{0, std::stoull(fields.at(4))}];
      size = std::max<std::uint64_t>(
          size, std::stoull(fields.at(2), nullptr, kHex) +
                    std::stoull(range.substr(range.find('-') + 1), nullptr, kHex) -
                    std::stoull(range, nullptr, kHex));
    }
  }
}

std::uint64_t inTree(const std::string& top) {
  std::uint64_t sum = 0;
  visitTree(top, [&](const std::string& /*name*/, const struct statx& file) {
    sum +=
        file.stx_blocks * S_BLKSIZE / (S_ISREG(file.stx_mode) ? std::max(file.stx_nlink, 1U) : 1);
    return true;
  });
  return sum;
}

std::uint64_t measureFiles(const std::vector<Use>& uses, const Sandbox& sandbox,
                           bool mayHaveNameless) {
  const bool isHomeInMemory = isInMemory(sandbox.directory.path());
  Sizes sizes;
  for (const Use& use : uses) {
    if (mayHaveNameless || isHomeInMemory) {
      addOpenFiles(use.tid, sizes);
      addSharedMappings(use.tid, sizes);
    }
  }
  std::uint64_t sum =
      sandbox.ipc.bytesInMemory() + (isHomeInMemory ? inTree(sandbox.directory.path()) : 0);
  for (const auto& [file, size] : sizes) {
    sum += size;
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

void MemoryLimit::endLending(int pid, int tid) {
  std::erase_if(lenders_, [&](const auto& each) {
    return each.first == pid && (tid == 0 || each.second == tid);
  });
}

Clock::time_point MemoryLimit::enforce(chaperone::RtIfc& runtime, const Sandbox& sandbox) {
  if (Clock::now() < nextLook_) {
    return nextLook_;
  }
  const Clock::time_point start = Clock::now();
  std::vector<Use> uses;
  for (const int pid : runtime.treeProcesses()) {
    uses.push_back(estimate(pid));
  }
  const Clock::time_point beforeFiles = Clock::now();
  if (beforeFiles >= nextLookAtFiles_ || total(uses, inFiles_) > most_) {
    inFiles_ = measureFiles(uses, sandbox, mayHaveMemoryFiles_);
    nextLookAtFiles_ = Clock::now() + ((Clock::now() - beforeFiles) * kPausePerTimeSpent);
  }
  const Clock::duration onFiles = Clock::now() - beforeFiles;
  if (total(uses, inFiles_) > most_) {
    measureShares(uses);
    discountBorrowers(uses, lenders_);
  }
  const std::uint64_t used = total(uses, inFiles_);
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
                                             (now - start - onFiles) * kPausePerTimeSpent);
}

}  // namespace confine
