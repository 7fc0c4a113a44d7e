#pragma once

#include <sys/resource.h>

#include <atomic>

namespace chaperone::ghost {

// A core file would be the emulator's, with the keys in it. Some deaths run no handler, such as a
// seccomp filter's kill. So the host's soft RLIMIT_CORE allows no dump, and the guest's is here.
class CoreLimit {
 public:
  CoreLimit();

  // Like prlimit(2) for this process, but a failure is -errno. `wanted` may be null.
  int change(const rlimit* wanted, rlimit& old);

  // Around an exec, since the next program inherits the guest's limit.
  void restore() const;
  static void suppress();

 private:
  std::atomic<rlim_t> soft_;
};

}  // namespace chaperone::ghost
