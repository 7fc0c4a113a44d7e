#include "ghost-emu/supervision.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "ghost-emu/loader/loader.h"
#include "runtime/context.h"
#include "runtime/loading/plugin_loader.h"
#include "runtime/log/json_format.h"
#include "runtime/log/log_file.h"
#include "runtime/log/readable_format.h"

namespace chaperone::ghost {
namespace {

// What --protect stands for.
constexpr std::string_view kProtector = "stackghost";
constexpr std::string_view kDescriptorDirectory = "/proc/self/fd/";

[[noreturn]] void killSelf() {
  ::kill(::getpid(), SIGKILL);
  ::_exit(128 + SIGKILL);  // as the first process of a PID namespace, or if the call was refused
}

// The guest shares our descriptors, and expects the low numbers to be free.
int moveOutOfTheWay(int fd, Options& options) {
  constexpr rlim_t kHighest = 1023;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  for (auto least = static_cast<int>(std::min(limit.rlim_cur - 1, kHighest)); least > 2; --least) {
    if (const int moved = ::fcntl(fd, F_DUPFD_CLOEXEC, least); moved >= 0) {
      options.ownDescriptors.insert(std::ranges::upper_bound(options.ownDescriptors, moved), moved);
      return moved;
    }
  }
  throw Error(std::string("cannot keep a descriptor for the emulator:  ") + std::strerror(errno));
}

// Unbuffered, since the process may fork or be killed at any moment.
class DirectLog final : public RecordSink {
 public:
  explicit DirectLog(Options& options) {
    if (options.logFile) {
      options.logDescriptor = moveOutOfTheWay(LogFile(*options.logFile).descriptor(), options);
    } else if (options.logDescriptor >= 0) {
      const Descriptor given(options.logDescriptor);
      if (::fcntl(given.get(), F_GETFD) < 0) {
        throw Error("--log-fd names a descriptor that is not open");
      }
      options.logDescriptor = moveOutOfTheWay(given.get(), options);
    }
    fd_ = options.logDescriptor;
  }

  void write(const Record& record) override {
    std::string line;
    if (fd_ >= 0) {
      json_.appendLine(line, record);
    } else {
      appendReadableLine(line, record);
    }
    if (fd_ < 0 || writeFully(fd_, line).error != 0) {
      writeFully(STDERR_FILENO, line);
    }
  }
  void flush() override {}
  [[nodiscard]] std::optional<Clock::time_point> flushDeadline() const override { return {}; }
  [[nodiscard]] bool wantsRewrites() const override { return fd_ >= 0; }
  void releaseStreams() override {}

 private:
  int fd_ = -1;
  JsonFormat json_;
};

// The guest, as far as RtIfc can reach it outside a call.
class GuestTracee final : public Tracee {
 public:
  GuestTracee(AddressSpace& memory, std::string executable)
      : memory_(&memory), executable_(std::move(executable)) {}

  [[nodiscard]] int pid() const override { return ::getpid(); }
  [[nodiscard]] int tid() const override { return ::gettid(); }
  [[nodiscard]] std::string executable() const override { return executable_; }
  [[nodiscard]] Credentials credentials() override {
    return {::getuid(), ::geteuid(), ::getgid(), ::getegid()};
  }

  std::size_t read(Address from, std::span<char> into) override {
    return byPages(from, into.size(), [&](std::size_t done, std::size_t length) {
      return memory_->read(toNumber(from + done), &into[done], length);
    });
  }
  std::size_t write(Address into, std::string_view bytes) override {
    return byPages(into, bytes.size(), [&](std::size_t done, std::size_t length) {
      return memory_->write(toNumber(into + done), &bytes[done], length);
    });
  }

  void sendSignal(int signal) override {
    if (signal == SIGKILL) {
      killSelf();
    }
    ::kill(::getpid(), signal);
  }

  Resolution resolve(const PathQuery& /*query*/, bool /*hold*/) override { refuse("resolve()"); }
  void watch(const Subscription& /*calls*/) override { refuse("switchTo()"); }
  std::string absolutePath(const PathQuery& /*query*/) override { refuse(kCalls); }
  std::string descriptorPath(int /*fd*/) override { refuse(kCalls); }
  Slot stage(std::size_t /*size*/) override { refuse(kCalls); }
  void holdDescriptors() override { refuse(kCalls); }
  void runCall(const RawCall& /*call*/, bool /*reportExit*/) override { refuse(kCalls); }
  void answerCall(std::int64_t /*result*/) override { refuse(kCalls); }
  void setResult(std::int64_t /*result*/) override { refuse(kCalls); }
  void suppressSignal() override { refuse("suppressing a signal"); }

 private:
  static constexpr const char* kCalls = "access to system calls";

  [[noreturn]] static void refuse(const char* what) {
    throw Error(std::string(what) + " is not available inside ghost-emu");
  }

  template <class Copy>
  static std::size_t byPages(Address start, std::size_t size, Copy copy) {
    std::size_t done = 0;
    while (done < size) {
      const std::size_t length =
          std::min(size - done, kPageSize - (toNumber(start + done) % kPageSize));
      if (!copy(done, length)) {
        break;
      }
      done += length;
    }
    return done;
  }

  AddressSpace* memory_;
  std::string executable_;
};

}  // namespace

// As an observer, passes each event to every supervisor, one hook at a time. A lone supervisor of
// a lone thread is called directly instead.
class Supervision::Stack final : public Supervisor {
 public:
  Stack(Options& options, AddressSpace& memory, const std::string& emulator,
        const std::string& executable)
      : log_(options),
        catalog_(emulator.substr(0, emulator.rfind('/')) + "/../lib/chaperone", canonicalPath(".")),
        tracee_(memory, executable),
        process_{.pid = ::getpid(), .executable = executable} {
    bool isProtected = false;
    for (SupervisorChoice& choice : options.supervisors) {
      // A compiled spec has no file.
      if (choice.name.starts_with(kDescriptorDirectory)) {
        const Descriptor given(std::atoi(&choice.name[kDescriptorDirectory.size()]));
        choice.name = std::string(kDescriptorDirectory) +
                      std::to_string(moveOutOfTheWay(given.get(), options));
      }
      const Plugin& plugin = catalog_.load(choice.name);
      if (!plugin.watchesWindows || (plugin.needsMonitor() && !options.isMonitored)) {
        throw Error(std::string(plugin.name) +
                    " has hooks that only the monitor can run; use 'chaperone run -s " +
                    choice.name + "'");
      }
      add(catalog_.configure(choice.name, choice.settings));
      choice.name = libraryOf(plugin);
      isProtected = isProtected || plugin.name == kProtector;
    }
    if (isProtected && options.protection) {
      throw Error("--protect and -s stackghost both choose the protection; give only one");
    }
    // Last, and so nearest to the stack: the others see true values.
    if (!isProtected && options.protection != "none") {
      add(catalog_.configure(
          kProtector, options.protection ? Settings{{"mode", *options.protection}} : Settings{}));
    }
  }

  void onWindowSpill(WindowFrame& frame) override {
    notify([&](Supervisor& object) { object.onWindowSpill(frame); });
  }
  void onWindowFlush(WindowFrame& frame) override {
    notify([&](Supervisor& object) { object.onWindowFlush(frame); });
  }
  void onWindowFill(WindowFrame& frame) override {
    notify([&](Supervisor& object) { object.onWindowFill(frame); }, true);
  }

  template <class Hook>
  void notify(Hook hook, bool inReverse = false) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = 0; i < contexts_.size(); ++i) {
      contexts_[inReverse ? contexts_.size() - 1 - i : i].run(hook);
    }
  }

 private:
  friend class Supervision;

  void add(const Blueprint& blueprint) {
    process_.layers.push_back(makeLayer(blueprint, blueprint.prototype()));
    contexts_.emplace_back(services_, process_, &tracee_, process_.layers.back());
  }

  DirectLog log_;
  Catalog catalog_;
  GuestTracee tracee_;
  ProcessTable timers_;
  Services services_{&catalog_, &log_, &timers_, true};
  Process process_;
  std::vector<Context> contexts_;
  std::mutex mutex_;
  bool hasThreads_ = false;
};

Supervision::Supervision(Options& options, AddressSpace& memory, const std::string& emulator,
                         const std::string& executable)
    : stack_(std::make_unique<Stack>(options, memory, emulator, executable)) {}

Supervision::~Supervision() = default;

Supervisor* Supervision::observer() const {
  if (stack_->contexts_.empty()) {
    return nullptr;
  }
  return stack_->contexts_.size() == 1 && !stack_->hasThreads_ ? &stack_->contexts_.front().bind()
                                                               : stack_.get();
}

void Supervision::fail(std::string_view cause) {
  if (stack_->contexts_.size() == 1) {
    stack_->contexts_.front().fail(cause);
  }
  writeFully(STDERR_FILENO, "ghost-emu: " + std::string(cause) + "\n");
  killSelf();
}

void Supervision::expectThreads() { stack_->hasThreads_ = true; }

void Supervision::announceExec() {
  stack_->notify([](Supervisor& object) { object.onExec(); });
}

void Supervision::announceFork(int parentPid) {
  stack_->process_.pid = ::getpid();
  stack_->hasThreads_ = false;
  stack_->notify([&](Supervisor& object) { object.onFork(parentPid); });
}

void Supervision::announceEnd(const ProcessEnd& end) {
  stack_->notify([&](Supervisor& object) { object.onProcessEnd(end); });
}

std::mutex& Supervision::mutex() { return stack_->mutex_; }

}  // namespace chaperone::ghost
