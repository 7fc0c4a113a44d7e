// Changes one marked value of every argument class, for the guest `rewritten`.

#include <sys/resource.h>
#include <sys/stat.h>

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

constexpr std::string_view kShort = "short";
constexpr std::string_view kLong = "a-good-deal-longer";
constexpr std::int64_t kAliasFd = 77;
constexpr std::int64_t kBeyond32Bits = (std::int64_t{1} << 32) + 5;

template <class Text>
void lengthen(Text text) {
  if (text.get() == kShort) {
    text.set(kLong);
  }
}

void redirect(SockAddr address) {
  if (address.get().unixPath() == kShort) {
    address.set(SocketAddress::parse("./" + std::string(kLong)));
  }
}

void rewrite(Message& message) {
  lengthen(message.data());
  redirect(message.peer());
  if (message.data().get() == "control") {
    message.data().set(message.control());
  }
}

class Rewrite : public SupIfc {
 public:
  void mkdirat_entry(Integer& /*dirfd*/, Path& path, Integer& mode) override {
    lengthen(path);
    mode.set(0700);
  }
  void symlinkat_entry(CharPtr& target, Integer& /*dirfd*/, Path& /*link*/) override {
    lengthen(target);
  }
  void read_entry(Integer& fd, Buffer& /*data*/, Integer& /*count*/) override {
    // A restart that kept the new descriptor would be moved on again.
    if (fd.get() == kAliasFd || fd.get() == kAliasFd + 1) {
      fd.set(fd.get() + 1);
    }
  }
  void write_entry(Integer& /*fd*/, Buffer& data, Integer& /*count*/) override { lengthen(data); }
  void writev_entry(Integer& /*fd*/, IoVector& data, Integer& /*count*/) override {
    lengthen(data);
  }
  void ftruncate_entry(Integer& /*fd*/, Integer& length) override { length.set(kBeyond32Bits); }
  void sendto_entry(Integer& /*fd*/, Buffer& data, Integer& /*count*/, Integer& /*flags*/,
                    SockAddr& peer, Integer& /*length*/) override {
    lengthen(data);
    redirect(peer);
  }
  void sendmsg_entry(Integer& /*fd*/, Message& message, Integer& /*flags*/) override {
    rewrite(message);
  }
  void sendmmsg_entry(Integer& /*fd*/, Message& first, Integer& /*count*/,
                      Integer& /*flags*/) override {
    first.lockVal();
  }
  void setrlimit_entry(Integer& /*resource*/, Struct<rlimit>& limit) override {
    rlimit value = limit.get();
    value.rlim_cur += 1;
    limit.set(value);
  }
  void execve_entry(Path& /*path*/, StringArray& argv, StringArray& /*envp*/) override {
    std::vector<std::string> words = argv.get();
    if (words.back() == kShort) {
      words.back() = kLong;
      words.emplace_back("and-more");
      argv.set(words);
    }
  }
  // The result is a hundred times the bytes read, plus the bytes written.
  void ioctl_entry(Integer& fd, Integer& /*request*/, Buffer& text) override {
    if (fd.get() != -1) {
      return;
    }
    std::string found(kLong.size(), '\0');
    const std::size_t read = readMemory(text.address(), found);
    const std::size_t written = found.starts_with(kShort) ? writeMemory(text.address(), kLong) : 0;
    fake(static_cast<std::int64_t>((100 * read) + written));
  }

  void getppid_exit(Integer& result) override { result.set(-EDOM); }
  void read_exit(Integer& /*fd*/, Buffer& data, Integer& /*count*/, Integer& /*result*/) override {
    lengthen(data);
  }
  void readv_exit(Integer& /*fd*/, IoVector& data, Integer& /*count*/,
                  Integer& /*result*/) override {
    lengthen(data);
  }
  void recvmsg_exit(Integer& /*fd*/, Message& message, Integer& /*flags*/,
                    Integer& /*result*/) override {
    rewrite(message);
  }
  void recvmmsg_exit(Integer& /*fd*/, Message& first, Integer& /*count*/, Integer& /*flags*/,
                     Struct<timespec>& /*timeout*/, Integer& /*result*/) override {
    rewrite(first);
  }
  void getsockname_exit(Integer& /*fd*/, SockAddr& name, Struct<socklen_t>& /*length*/,
                        Integer& /*result*/) override {
    redirect(name);
  }
  void fstat_exit(Integer& /*fd*/, Struct<struct stat>& status, Integer& /*result*/) override {
    struct stat value = status.get();
    if (value.st_size == std::ssize(kShort)) {
      value.st_size = kBeyond32Bits;
      status.set(value);
    }
  }
};

}  // namespace

CHAPERONE_SUPERVISOR(Rewrite, "rewrite", "changes a marked value of every argument class")
