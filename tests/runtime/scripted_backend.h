#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/backend/backend.h"

namespace chaperone {

// A thread with no process behind it, which notes what the runtime asks of it.
struct FakeTracee : Tracee {
  static constexpr std::uint64_t kMemoryStart = 0x10000;
  static constexpr std::uint64_t kSlotStart = 0x7000'0000;
  static constexpr std::uint64_t kSlotDistance = 0x10'0000;

  FakeTracee(int process, int thread) : processId(process), threadId(thread) {}

  // Places a string in the program's memory, and returns its address.
  std::int64_t put(std::string_view text) {
    const std::uint64_t address = kMemoryStart + memory.size();
    memory.append(text).push_back('\0');
    return static_cast<std::int64_t>(address);
  }

  // The string that the kernel would find behind an argument of the call that ran.
  [[nodiscard]] std::string kernelReads(std::size_t index) const {
    const auto address = static_cast<std::uint64_t>(ran.value().args.at(index));
    const std::string bytes = address >= kSlotStart
                                  ? slots.at((address - kSlotStart) / kSlotDistance)
                                  : memory.substr(address - kMemoryStart);
    return bytes.substr(0, bytes.find('\0'));
  }

  [[nodiscard]] int pid() const override { return processId; }
  [[nodiscard]] int tid() const override { return threadId; }
  [[nodiscard]] std::string executable() const override { return "/bin/program"; }
  [[nodiscard]] Credentials credentials() override { return {}; }

  std::size_t read(Address from, std::span<char> into) override {
    ++reads;
    if (isOpaque) {
      throw ArgumentError(EPERM, ArgumentError::Blame::Monitor, "its memory is closed");
    }
    const std::uint64_t offset = toNumber(from) - kMemoryStart;
    return offset < memory.size() ? memory.copy(into.data(), into.size(), offset) : 0;
  }
  std::size_t write(Address into, std::string_view bytes) override {
    const std::uint64_t offset = toNumber(into) - kMemoryStart;
    return offset < memory.size() ? bytes.copy(&memory[offset], memory.size() - offset) : 0;
  }

  Resolution resolve(const PathQuery& query, bool /*hold*/) override {
    return {.path = absolutePath(query), .entry = absolutePath(query), .error = lookupError};
  }
  std::string absolutePath(const PathQuery& query) override {
    return "/" + std::string(query.path);
  }
  std::string descriptorPath(int /*fd*/) override { return ""; }

  void sendSignal(int signal) override { signals.push_back(signal); }
  void watch(const Subscription& calls) override { watched.add(calls); }

  Slot stage(std::size_t size) override {
    if (hasNoRoom) {
      throw ArgumentError(ENOMEM, ArgumentError::Blame::Monitor, "no room");
    }
    const Address address{kSlotStart + (slots.size() * kSlotDistance)};
    return {address, slots.emplace_back(size, '\0')};
  }
  void holdDescriptors() override {}
  void runCall(const RawCall& call, bool reportExit) override {
    ran = call;
    reportsExit = reportExit;
  }
  void answerCall(std::int64_t value) override { result = value; }
  void setResult(std::int64_t value) override { result = value; }
  void suppressSignal() override { ++suppressed; }

  int processId;
  int threadId;
  std::string memory;
  bool isOpaque = false;
  bool hasNoRoom = false;
  int lookupError = 0;

  int reads = 0;
  int suppressed = 0;
  std::vector<int> signals;
  Subscription watched;
  std::deque<std::string> slots;

  // Of the latest call.
  std::optional<RawCall> ran;
  bool reportsExit = false;
  std::optional<std::int64_t> result;
};

// Reports the stops that a test has listed, and then that the tree has ended.
class ScriptedBackend : public Backend {
 public:
  void add(Stop stop) {
    steps_.emplace_back([stop = std::move(stop)](Deadline) { return stop; });
  }

  // Runs `action` between two stops.
  void then(std::function<void()> action) {
    steps_.emplace_back([action = std::move(action)](Deadline) {
      action();
      return std::nullopt;
    });
  }

  void enter(FakeTracee& tracee, Sys id, const ArgValues& args = {}) {
    then([&tracee] {
      tracee.ran.reset();
      tracee.reportsExit = false;
      tracee.result.reset();
    });
    add(stop::CallEntry{&tracee, &calls_.emplace_back(RawCall{.id = id, .args = args})});
  }

  // An entry, and the exit if the runtime asks for it. The kernel answers 0.
  void call(FakeTracee& tracee, Sys id, const ArgValues& args = {}) {
    enter(tracee, id, args);
    leave(tracee);
  }
  void leave(FakeTracee& tracee) {
    steps_.emplace_back([&tracee](Deadline) -> std::optional<Stop> {
      if (!tracee.reportsExit) {
        return std::nullopt;
      }
      return stop::CallExit{&tracee, 0, false};
    });
  }

  // Nothing happens until the runtime's deadline, if it has one.
  void idle() {
    steps_.emplace_back([](Deadline deadline) -> std::optional<Stop> {
      if (!deadline) {
        return std::nullopt;
      }
      std::this_thread::sleep_until(*deadline);
      return stop::Timeout{};
    });
  }

  FakeTracee& newThread(int pid, int tid) { return threads_.emplace_back(pid, tid); }

  Stop wait(Deadline deadline) override {
    while (next_ < steps_.size()) {
      if (std::optional<Stop> stop = steps_[next_++](deadline)) {
        return *stop;
      }
    }
    return stop::Finished{};
  }
  void resume() override {}
  Tracee* anyThread(int pid) override {
    const auto found = std::ranges::find(threads_, pid, &FakeTracee::processId);
    return found == threads_.end() ? nullptr : &*found;
  }

 private:
  std::vector<std::function<std::optional<Stop>(Deadline)>> steps_;
  std::size_t next_ = 0;
  std::deque<RawCall> calls_;
  std::deque<FakeTracee> threads_;
};

}  // namespace chaperone
