// Opening, reading and writing files.

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "ghost-emu/kernel/guest_call.h"
#include "ghost-emu/kernel/host_files.h"
#include "ghost-emu/kernel/proc_files.h"
#include "ghost-emu/kernel/record_files.h"
#include "runtime/base/write_fully.h"

namespace chaperone::ghost {
namespace {

// pthread_getattr_np(3) finds the main stack in this file.
Result openMemoryMap(GuestCall& call, int flags) {
  const Result fd = call.host(SYS_memfd_create, "maps", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0);
  if (fd >= 0) {
    writeFully(static_cast<int>(fd), memoryMapText(*call.memory));
    ::lseek(static_cast<int>(fd), 0, SEEK_SET);
  }
  return fd;
}

Result openIn(GuestCall& call, int directory, std::uint64_t name, int flags, int mode) {
  std::string path = call.string(name);
  if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY) {
    if (isOwnMemoryMap(directory, path)) {
      return openMemoryMap(call, flags);
    }
    path = call.hostPath(path, (flags & O_NOFOLLOW) == 0);
  }
  return closeIfMemoryFile(call.host(SYS_openat, directory, path.c_str(), flags, mode));
}

template <bool hasDirectory>
Result open(GuestCall& call) {
  const int directory = hasDirectory ? call.nextDescriptor() : AT_FDCWD;
  const std::uint64_t name = call.nextWord();
  const int flags = hostOpenFlags(call.nextWord());
  return openIn(call, directory, name, flags, call.nextInt());
}

Result create(GuestCall& call) {
  const std::uint64_t name = call.nextWord();
  return openIn(call, AT_FDCWD, name, O_WRONLY | O_CREAT | O_TRUNC, call.nextInt());
}

Result duplicateTo(GuestCall& call) {
  const int from = call.nextDescriptor();
  const int to = call.nextDescriptor();
  if (from != to) {
    return call.host(SYS_dup3, from, to, 0);
  }
  const Result flags = call.host(SYS_fcntl, from, F_GETFD);
  return flags < 0 ? flags : to;
}

Result closeRange(GuestCall& call) {
  auto first = static_cast<unsigned>(call.nextInt());
  const auto last = static_cast<unsigned>(call.nextInt());
  const int flags = call.nextInt();
  if (first > last) {
    return -EINVAL;
  }
  for (const unsigned kept : call.process->options.ownDescriptors) {
    if (kept < first || kept > last) {
      continue;
    }
    if (const Result result = first < kept ? call.host(SYS_close_range, first, kept - 1, flags) : 0;
        result < 0) {
      return result;
    }
    first = kept + 1;
  }
  return first <= last ? call.host(SYS_close_range, first, last, flags) : 0;
}

// The second descriptor is a second result.
Result pipe(GuestCall& call) {
  std::array<int, 2> ends{};
  if (const Result result = call.host(SYS_pipe2, ends.data(), 0); result < 0) {
    return result;
  }
  call.thread->cpu.reg(kO1) = ends[1];
  return ends[0];
}

// Nothing for a file whose bytes need no conversion.
std::optional<Result> transferRecords(GuestCall& call, int fd, bool reads,
                                      const std::string& vector, int flags) {
  const Records kind = recordsOf(fd);
  if (reads && kind != Records::None) {
    return readRecords(call, fd, kind, vector, flags);
  }
  return kind == Records::Counter ? std::optional(writeCounter(call, fd, vector)) : std::nullopt;
}

template <long number>
Result transfer(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const std::uint64_t address = call.nextWord();
  const std::uint64_t size = call.nextWord();
  const iovec whole{call.buffer(address, size), size};
  if (call.process->hasRecordFiles) {
    const std::string vector(reinterpret_cast<const char*>(&whole), sizeof whole);
    if (const std::optional<Result> result =
            transferRecords(call, fd, number == SYS_read, vector, 0)) {
      return *result;
    }
  }
  return call.host(number, fd, whole.iov_base, size);
}

// The older calls have no flags.
template <long number, bool hasFlags = true>
Result makeRecordFile(GuestCall& call) {
  call.process->hasRecordFiles = true;
  if (number == SYS_inotify_init1) {
    return performPlainCall(call, number, hasFlags ? "o" : "=0");
  }
  return performPlainCall(call, number, hasFlags ? "i o" : "i =0");
}

template <long number>
Result transferAt(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const std::uint64_t address = call.nextWord();
  const std::uint64_t size = call.nextWord();
  return call.host(number, fd, call.buffer(address, size), size,
                   checkedOffset(fd, call.nextWide()));
}

template <long number>
Result transferVector(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const std::uint64_t address = call.nextWord();
  const std::uint64_t count = call.nextWord();
  const std::string vector = importVector(call, address, count);
  const bool hasOffset = number != SYS_readv && number != SYS_writev;
  const bool hasFlags = number == SYS_preadv2 || number == SYS_pwritev2;
  const std::uint64_t low = call.nextWord();
  const std::uint64_t high = call.nextWord();
  const auto offset = static_cast<std::int64_t>(call.is64() ? low : high << 32U | low);
  const int flags = hasFlags ? call.nextInt() : 0;
  if (call.process->hasRecordFiles && count != 0 && (!hasOffset || (hasFlags && offset == -1))) {
    const bool reads = number == SYS_readv || number == SYS_preadv2;
    if (const std::optional<Result> result = transferRecords(call, fd, reads, vector, flags)) {
      return *result;
    }
  }
  return hasOffset
             ? call.host(number, fd, vector.data(), count, checkedOffset(fd, offset), 0, flags)
             : call.host(number, fd, vector.data(), count);
}

Result spliceMemory(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const std::uint64_t address = call.nextWord();
  const std::uint64_t count = call.nextWord();
  return call.host(SYS_vmsplice, fd, importVector(call, address, count).data(), count,
                   call.nextInt());
}

// A position that a call reads and moves, or null.
class Cursor {
 public:
  Cursor(GuestCall& call, int fd, std::string_view layout)
      : call_(&call), layout_(layout), address_(call.nextWord()) {
    if (address_ != 0) {
      call.import(layout, address_, &offset_);
      checkedOffset(fd, offset_);
    }
  }
  std::int64_t* get() { return address_ != 0 ? &offset_ : nullptr; }
  void writeBack() const {
    if (address_ != 0) {
      call_->deliver(layout_, &offset_, address_);
    }
  }

 private:
  GuestCall* call_;
  std::string_view layout_;
  std::uint64_t address_;
  std::int64_t offset_ = 0;
};

template <bool isWide>
Result sendFile(GuestCall& call) {
  const int to = call.nextDescriptor();
  const int from = call.nextDescriptor();
  Cursor cursor(call, from, isWide ? "q" : "l");
  const Result result = call.host(SYS_sendfile, to, from, cursor.get(), call.nextWord());
  cursor.writeBack();
  return result;
}

template <long number>
Result copyRange(GuestCall& call) {
  const int from = call.nextDescriptor();
  Cursor source(call, from, "q");
  const int to = call.nextDescriptor();
  Cursor target(call, to, "q");
  const std::uint64_t size = call.nextWord();
  const Result result =
      call.host(number, from, source.get(), to, target.get(), size, call.nextInt());
  source.writeBack();
  target.writeBack();
  return result;
}

Result seekTo(GuestCall& call, int fd, std::int64_t offset, int whence) {
  if (offset != 0 && whence == SEEK_CUR) {
    refuseMemoryFile(fd);
  }
  struct stat status{};
  if (call.process->hasShortenedOffsets && whence == SEEK_SET && offset > 0 &&
      ::fstat(fd, &status) == 0 && S_ISDIR(status.st_mode)) {
    struct statfs system{};
    const bool isHashed = ::fstatfs(fd, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC;
    offset = isHashed && offset <= INT32_MAX ? offset << 32U : offset;
  }
  return call.host(SYS_lseek, fd, checkedOffset(fd, offset), whence);
}

Result seek(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const std::int64_t offset = call.nextLong();
  const Result result = seekTo(call, fd, offset, call.nextInt());
  return !call.is64() && result > INT32_MAX ? -EOVERFLOW : result;
}

Result seekWide(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const std::uint64_t high = call.nextWord();
  const auto offset = static_cast<std::int64_t>(high << 32U | call.nextWord());
  const std::uint64_t into = call.nextWord();
  const Result result = seekTo(call, fd, offset, call.nextInt());
  if (result < 0) {
    return result;
  }
  call.deliver("q", &result, into);
  return 0;
}

Result listDirectory(GuestCall& call) {
  constexpr std::uint64_t kMaxBatch = 1 << 16;
  const int fd = call.nextDescriptor();
  const std::uint64_t into = call.nextWord();
  std::string host(std::min(call.nextWord(), kMaxBatch), '\0');
  const Result result = call.host(SYS_getdents64, fd, host.data(), host.size());
  if (result <= 0) {
    return result;
  }
  host.resize(result);
  Packed entries(call.wordSize(), host);
  dirent64 entry{};
  for (std::size_t at = 0; at < host.size(); at += entry.d_reclen) {
    std::memcpy(&entry, &host[at], offsetof(dirent64, d_name));
    // ext4 gives a 32-bit program only the high half of its hash, which readdir(3) insists on.
    if (!call.is64() && entry.d_off > INT32_MAX) {
      entry.d_off >>= 32U;
      call.process->hasShortenedOffsets = true;
    }
    entries.at(at).put(8, entry.d_ino).put(8, entry.d_off).put(2, entry.d_reclen);
  }
  call.write(into, entries.bytes());
  return result;
}

template <bool hasDirectory>
Result readLink(GuestCall& call) {
  const int directory = hasDirectory ? call.nextDescriptor() : AT_FDCWD;
  const std::string path = call.nextString();
  const std::uint64_t into = call.nextWord();
  const int size = call.nextInt();
  if (size <= 0) {
    return -EINVAL;
  }
  if (const std::optional<std::string> program = guestExecutable(*call.process, directory, path)) {
    const std::string target = program->substr(0, size);
    call.write(into, target);
    return static_cast<Result>(target.size());
  }
  return call.host(SYS_readlinkat, directory, call.process->sysroot.translate(path).c_str(),
                   call.buffer(into, size), size);
}

constexpr CallRow kFileCalls[] = {
    {5, open<false>, Sleep::Restarts},
    {284, open<true>, Sleep::Restarts},
    {8, create, Sleep::Restarts},
    {90, duplicateTo},
    {436, closeRange},
    {42, pipe},
    {313, makeRecordFile<SYS_eventfd2, false>},
    {318, makeRecordFile<SYS_eventfd2>},
    {312, makeRecordFile<SYS_timerfd_create>},
    {151, makeRecordFile<SYS_inotify_init1, false>},
    {322, makeRecordFile<SYS_inotify_init1>},
    {25, spliceMemory, Sleep::Restarts},
    {3, transfer<SYS_read>, Sleep::Restarts},
    {4, transfer<SYS_write>, Sleep::Restarts},
    {67, transferAt<SYS_pread64>},
    {68, transferAt<SYS_pwrite64>},
    {120, transferVector<SYS_readv>, Sleep::Restarts},
    {121, transferVector<SYS_writev>, Sleep::Restarts},
    {324, transferVector<SYS_preadv>},
    {325, transferVector<SYS_pwritev>},
    {358, transferVector<SYS_preadv2>, Sleep::Restarts},
    {359, transferVector<SYS_pwritev2>, Sleep::Restarts},
    {39, sendFile<false>, Sleep::Restarts},
    {140, sendFile<true>, Sleep::Restarts},
    {232, copyRange<SYS_splice>, Sleep::Restarts},
    {357, copyRange<SYS_copy_file_range>},
    {19, seek},
    {236, seekWide},
    {154, listDirectory},
    {58, readLink<false>},
    {294, readLink<true>},
};

}  // namespace

std::span<const CallRow> fileCalls() { return kFileCalls; }

std::string importVector(const GuestCall& call, std::uint64_t address, std::uint64_t count) {
  if (count > IOV_MAX) {
    throw CallError{EINVAL};
  }
  Packed guest = call.read(address, count * 2 * call.wordSize());
  std::string host(count * sizeof(iovec), '\0');
  for (std::uint64_t i = 0; i < count; ++i) {
    if (guest.at(((2 * i) + 1) * call.wordSize()).takeSigned(call.wordSize()) < 0) {
      throw CallError{EINVAL};
    }
  }
  guest.at(0);
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t start = guest.takeWord();
    const std::uint64_t size = guest.takeWord();
    const iovec element{call.buffer(start, size), size};
    std::memcpy(&host[i * sizeof element], &element, sizeof element);
  }
  return host;
}

}  // namespace chaperone::ghost
