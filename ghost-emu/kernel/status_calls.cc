// stat(2) and its kin, in the layouts of both ABIs.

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
  const std::string path = subject != Subject::Descriptor ? call.nextPath() : "";
  const std::uint64_t into = call.nextWord();
  const int linkFlag = subject == Subject::Link ? AT_SYMLINK_NOFOLLOW : 0;
  struct stat status{};
  const Result result =
      subject == Subject::Descriptor
          ? call.host(SYS_fstat, fd, &status)
          : call.host(SYS_newfstatat, fd, path.c_str(), &status,
                      subject == Subject::NameInDirectory ? call.nextInt() : linkFlag);
  if (result == 0) {
    call.write(into, pack(call, status).bytes());
  }
  return result;
}

constexpr CallRow kStatusCalls[] = {
    {38, describe<Subject::Name, packOldStatus>},
    {40, describe<Subject::Link, packOldStatus>},
    {62, describe<Subject::Descriptor, packOldStatus>},
    {139, describe<Subject::Name, packStatus64>},
    {132, describe<Subject::Link, packStatus64>},
    {63, describe<Subject::Descriptor, packStatus64>},
    {289, describe<Subject::NameInDirectory, packStatus64>},
};

}  // namespace

std::span<const CallRow> statusCalls() { return kStatusCalls; }

}  // namespace chaperone::ghost
