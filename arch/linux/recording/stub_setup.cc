#include "arch/linux/recording/stub_setup.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/host/memory_map.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/task_memory.h"

namespace chaperone {
namespace {

// Each takes a look at the memory map, and a program can make up any number of sites.
constexpr std::size_t kMostSites = 256;

void insist(bool holds) {
  if (!holds) {
    throw Error("the calls of this process cannot be recorded");
  }
}

// This file lets a tracer write to read-only pages; see proc_pid_mem(5).
class Code {
 public:
  explicit Code(const Task& task) : file_(openProcFile(task, "mem", O_RDWR)) {}

  [[nodiscard]] std::string read(std::uint64_t address, std::size_t size) const {
    std::string bytes(size, '\0');
    const ssize_t count =
        file_ ? ::pread(file_->get(), bytes.data(), size, static_cast<off_t>(address)) : -1;
    return std::cmp_equal(count, size) ? bytes : "";
  }

  [[nodiscard]] bool write(std::uint64_t address, std::string_view bytes) const {
    return file_ && std::cmp_equal(::pwrite(file_->get(), bytes.data(), bytes.size(),
                                            static_cast<off_t>(address)),
                                   bytes.size());
  }

 private:
  std::shared_ptr<Descriptor> file_;
};

// Our pages would count against a limit, and leaving the stub would unbalance a shadow stack. The
// stub's clock must be ours.
bool isFitForStub(const Task& task) {
  rlimit space{};
  rlimit fileSize{};
  return ::prlimit(task.pid(), RLIMIT_AS, nullptr, &space) == 0 &&
         space.rlim_cur == RLIM_INFINITY && ::getrlimit(RLIMIT_FSIZE, &fileSize) == 0 &&
         fileSize.rlim_cur >= stub::kRingSize &&
         fieldOf(task.procFile("status"), "x86_Thread_features").find("shstk") ==
             std::string_view::npos &&
         readProcLink(task.tid(), "ns/time") == readProcLink(::getpid(), "ns/time");
}

bool mapAt(Injector& injector, std::uint64_t address, std::uint64_t size, int protection,
           std::int64_t fd = -1) {
  const auto start = static_cast<std::int64_t>(address);
  const int flags = MAP_FIXED_NOREPLACE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
  return injector
      .call(Sys::mmap, {start, static_cast<std::int64_t>(size), protection, flags, fd, 0})
      .gave(start);
}

void mapStub(const Task& task, Injector& injector, const stub::Plans& plans) {
  const Code code(task);
  insist(
      mapAt(injector, stub::kCodeAddress, stub::kOwnPageAddress - stub::kCodeAddress,
            PROT_READ | PROT_EXEC) &&
      code.write(stub::kCodeAddress, stubCode()) &&
      code.write(stub::kPlansAddress, {reinterpret_cast<const char*>(&plans), sizeof plans}) &&
      mapAt(injector, stub::kOwnPageAddress, stub::kPage, PROT_READ | PROT_WRITE) &&
      injector.call(Sys::madvise, {stub::kOwnPageAddress, stub::kPage, MADV_WIPEONFORK}).gave(0));
}

// Without the seal, the program could cut the file short and have us fault on it.
RingReader::Mapping mapOurSide(const Task& task, std::int64_t fd) {
  const std::shared_ptr<Descriptor> file =
      openProcFile(task, ("fd/" + std::to_string(fd)).c_str(), O_RDWR | O_NONBLOCK);
  insist(file && ::fcntl(file->get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
         ::ftruncate(file->get(), stub::kRingSize) == 0);
  void* ring = ::mmap(nullptr, stub::kRingSize, PROT_READ | PROT_WRITE, MAP_SHARED, file->get(), 0);
  insist(ring != MAP_FAILED);
  return {static_cast<stub::Ring*>(ring), [](stub::Ring* old) { ::munmap(old, stub::kRingSize); }};
}

// Code that is generated may be moved or rewritten, and shared code is other processes' too.
bool isPlainCode(const Task& task, std::uint64_t start, std::uint64_t end) {
  const std::shared_ptr<Descriptor> maps = openProcFile(task, "maps", O_RDONLY);
  const std::vector<Mapping> found =
      maps ? readMappings(*maps, {start, end}) : std::vector<Mapping>{};
  return !found.empty() && std::ranges::all_of(found, [](const Mapping& one) {
    return one.inode != 0 && !one.writable && !one.shared;
  });
}

// Within a jump's reach, and far enough below to be out of the way of heaps and later mappings.
std::uint64_t trampolinePageFor(std::uint64_t site) {
  const std::uint64_t zone = site / stub::kZoneSpacing;
  return ((zone > 0 ? zone - 1 : 0) * stub::kZoneSpacing) + stub::kZoneOffset;
}

}  // namespace

bool StubCode::overlaps(std::uint64_t start, std::uint64_t size) const {
  const auto meets = [&](std::uint64_t ours, std::uint64_t ourSize) {
    return start - ours < ourSize || ours - start < size;
  };
  return isMapped &&
         (meets(stub::kCodeAddress, stub::kRingAddress + stub::kRingSize - stub::kCodeAddress) ||
          std::ranges::any_of(trampolinePages,
                              [&](std::uint64_t page) { return meets(page, stub::kPage); }));
}

RingReader::Mapping installRing(Task& task, StubCode& code, const stub::Plans& plans) {
  insist(isFitForStub(task));
  Injector injector(task);
  if (!code.isMapped) {
    mapStub(task, injector, plans);
    code.isMapped = true;
  }
  const std::int64_t fd = createMemoryFile(task, injector);
  try {
    RingReader::Mapping ring = mapOurSide(task, fd);
    insist(
        mapAt(injector, stub::kRingAddress, stub::kRingSize, PROT_READ | PROT_WRITE, fd) &&
        injector.call(Sys::madvise, {stub::kRingAddress, stub::kRingSize, MADV_DONTFORK}).gave(0) &&
        writeMemory(task, Address{stub::kOwnPageAddress}, "\1") == 1);
    injector.call(Sys::close, {fd});
    return ring;
  } catch (const Error&) {
    injector.call(Sys::close, {fd});
    throw;
  }
}

void addDetour(Task& task, StubCode& code) {
  const std::optional<CallStop> stop = task.callStop();
  const std::uint64_t site =
      stop ? toNumber(stop->instructionPointer) - instructionSet().wideCall.size() : 0;
  if (!stop || code.triedSites.size() >= kMostSites || !code.triedSites.insert(site).second) {
    return;
  }
  const std::uint64_t page = trampolinePageFor(site);
  const std::uint64_t place =
      page + (kTrampolineSize * std::ranges::count(code.detours, page, [](const Detour& detour) {
                return trampolinePageFor(detour.site);
              }));
  const Code memory(task);
  const std::string around = memory.read(site - kCodeAroundSite, 2 * kCodeAroundSite);
  std::optional<Detour> detour =
      around.empty() ? std::nullopt : planDetour(around, site, stop->number, place);
  if (!detour || place + kTrampolineSize > page + stub::kPage ||
      !isPlainCode(task, site - kCodeAroundSite, site + kCodeAroundSite)) {
    return;
  }
  if (!code.trampolinePages.contains(page)) {
    Injector injector(task);
    if (!mapAt(injector, page, stub::kPage, PROT_READ | PROT_EXEC)) {
      return;
    }
    code.trampolinePages.insert(page);
  }
  bool isWritten = memory.write(place, detour->trampolineCode);
  for (const Detour::Edit& edit : detour->edits) {
    isWritten = isWritten && memory.write(edit.address, edit.after);
  }
  code.detours.push_back(std::move(*detour));
}

// Other code may have taken a library's place.
void removeDetours(const Task& task, StubCode& code) {
  const Code memory(task);
  for (const Detour& detour : code.detours) {
    for (const Detour::Edit& edit : std::views::reverse(detour.edits)) {
      if (memory.read(edit.address, edit.after.size()) == edit.after) {
        std::ignore = memory.write(edit.address, edit.before);
      }
    }
  }
  code = {};
}

}  // namespace chaperone
