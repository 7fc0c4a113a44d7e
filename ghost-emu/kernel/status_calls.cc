// stat(2) and its kin, in the layouts of both ABIs, and the old ways to set a file's times.

#include <fcntl.h>
#include <sys/stat.h>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {
namespace {

Packed packStatus64(const GuestCall& call, const struct stat& status) {
  Packed out = call.packed();
  out.put(8, status.st_dev).put(8, status.st_ino);
  if (call.is64()) {
    out.put(8, status.st_nlink).put(4, status.st_mode);
  } else {
    out.put(4, status.st_mode).put(4, status.st_nlink);
  }
  out.put(4, status.st_uid).put(4, status.st_gid).put(8, status.st_rdev);
  out.at(48).put(8, status.st_size).putWord(status.st_blksize);
  out.at(call.is64() ? 64 : 68).putWord(status.st_blocks);
  for (const timespec& time : {status.st_atim, status.st_mtim, status.st_ctim}) {
    out.putWord(time.tv_sec).putWord(time.tv_nsec);
  }
  return out.at(call.is64() ? 144 : 104);
}

Packed packOldStatus(const GuestCall& call, const struct stat& status) {
  const std::size_t half = call.wordSize() / 2;
  Packed out = call.packed();
  out.put(half, status.st_dev).putWord(status.st_ino).put(half, status.st_mode);
  out.put(2, status.st_nlink).put(half, status.st_uid).put(half, status.st_gid);
  out.put(half, status.st_rdev).putWord(status.st_size);
  for (const timespec& time : {status.st_atim, status.st_mtim, status.st_ctim}) {
    out.putWord(time.tv_sec);
    if (!call.is64()) {
      out.putWord(time.tv_nsec);
    }
  }
  return out.putWord(status.st_blksize).putWord(status.st_blocks).putWord(0).putWord(0);
}

enum class Subject : std::uint8_t { Name, Link, Descriptor, NameInDirectory };

template <Subject subject, Packed (*pack)(const GuestCall&, const struct stat&)>
Result describe(GuestCall& call) {
  const int fd = subject >= Subject::Descriptor ? call.nextDescriptor() : AT_FDCWD;
  const int linkFlag = subject == Subject::Link ? AT_SYMLINK_NOFOLLOW : 0;
  const int flags =
      subject == Subject::NameInDirectory ? static_cast<int>(call.arguments[3]) : linkFlag;
  const std::string path =
      subject != Subject::Descriptor ? call.nextPath((flags & AT_SYMLINK_NOFOLLOW) == 0) : "";
  const std::uint64_t into = call.nextWord();
  struct stat status{};
  const Result result = subject == Subject::Descriptor
                            ? call.host(SYS_fstat, fd, &status)
                            : call.host(SYS_newfstatat, fd, path.c_str(), &status, flags);
  if (result == 0) {
    call.write(into, pack(call, status).bytes());
  }
  return result;
}

// utime(2) has whole seconds; utimes(2) and futimesat(2) have microseconds too.
template <bool hasDirectory, bool hasFractions>
Result setTimes(GuestCall& call) {
  const int directory = hasDirectory ? call.nextDescriptor() : AT_FDCWD;
  const std::uint64_t name = call.nextWord();
  const std::string path = name != 0 ? call.string(name) : "";
  const std::uint64_t given = call.nextWord();
  std::array<timespec, 2> times{};
  for (std::size_t i = 0; given != 0 && i < times.size(); ++i) {
    call.import(hasFractions ? "lu" : "l", given + (i * (hasFractions ? 2 : 1) * call.wordSize()),
                &times[i]);
    times[i].tv_nsec *= 1000;
  }
  return call.host(SYS_utimensat, directory, name != 0 ? path.c_str() : nullptr,
                   given != 0 ? times.data() : nullptr, 0);
}

constexpr CallRow kStatusCalls[] = {
    {38, describe<Subject::Name, packOldStatus>},
    {40, describe<Subject::Link, packOldStatus>},
    {202, describe<Subject::Link, packOldStatus>},
    {62, describe<Subject::Descriptor, packOldStatus>},
    {139, describe<Subject::Name, packStatus64>},
    {132, describe<Subject::Link, packStatus64>},
    {63, describe<Subject::Descriptor, packStatus64>},
    {289, describe<Subject::NameInDirectory, packStatus64>},
    {30, setTimes<false, false>},
    {138, setTimes<false, true>},
    {288, setTimes<true, true>},
};

}  // namespace

std::span<const CallRow> statusCalls() { return kStatusCalls; }

}  // namespace chaperone::ghost
