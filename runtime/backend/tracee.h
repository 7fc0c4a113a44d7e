#pragma once

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/address.h"
#include "chaperone/inspector.h"
#include "chaperone/interpreters.h"
#include "chaperone/rt_ifc.h"
#include "chaperone/setup.h"
#include "chaperone/subscription.h"
#include "chaperone/walk.h"
#include "runtime/backend/raw_call.h"
#include "runtime/backend/resolution.h"
#include "runtime/backend/socket_facts.h"

namespace chaperone {

// Memory that we can write and the program can only read, valid until the current call ends.
struct Slot {
  Address address;
  std::span<char> bytes;
};

// One supervised thread. It may die at any moment; requests then have no effect, and the backend
// reports the end in due course. What the backend cannot do is an ArgumentError.
class Tracee {
 public:
  Tracee() = default;
  Tracee(const Tracee&) = delete;
  Tracee(Tracee&&) = delete;
  Tracee& operator=(const Tracee&) = delete;
  Tracee& operator=(Tracee&&) = delete;
  virtual ~Tracee() = default;

  [[nodiscard]] virtual int pid() const = 0;
  [[nodiscard]] virtual int tid() const = 0;
  [[nodiscard]] virtual std::string executable() const = 0;
  [[nodiscard]] virtual Credentials credentials() = 0;
  [[nodiscard]] virtual bool isInTree(int id) const { return id == pid() || id == tid(); }
  [[nodiscard]] virtual std::vector<int> treeProcesses() const { return {pid()}; }

  // A recording shows the thread as it was, and only to supervisors that accept records.
  [[nodiscard]] virtual bool isRecording() const { return false; }
  [[nodiscard]] virtual std::optional<std::chrono::steady_clock::time_point> pastTime() const {
    return std::nullopt;
  }

  // Both stop at the first page that the program itself could not use.
  virtual std::size_t read(Address from, std::span<char> into) = 0;
  virtual std::size_t write(Address into, std::string_view bytes) = 0;

  // With `hold`, the name keeps this meaning until the current call has looked it up.
  virtual Resolution resolve(const PathQuery& query, bool hold) = 0;
  virtual void holdInterpreters(const PathQuery& /*program*/, const FileTest& /*accepts*/,
                                const FileTest& /*mayBeWritten*/) {}
  virtual std::vector<OpenFile> findInterpreters(const PathQuery& /*program*/) { return {}; }
  virtual Walk walk(const PathQuery& /*query*/) { throw Error("this backend walks no names"); }
  virtual std::string absolutePath(const PathQuery& query) = 0;
  virtual std::string descriptorPath(int fd) = 0;
  // At the entry of a stat or access with plain flags: resolves its name and, if that tells the
  // outcome, does the call's work. Nothing if the backend cannot look as this thread would.
  virtual std::optional<ProbeOutcome> probe(const RawCall& /*call*/, const PathQuery& /*query*/) {
    return std::nullopt;
  }
  virtual std::vector<int> descriptors() { return {}; }
  virtual DescriptorState descriptorState(int /*fd*/) { return {}; }
  virtual bool isOpenForWriting(int /*fd*/) { return true; }
  virtual SocketAddress localAddress(int /*fd*/) { return {}; }
  // For a descriptor whose path is "socket:[INODE]". It does not disturb the thread.
  virtual SocketFacts socketFacts(int /*fd*/, std::uint64_t inode) { return {.inode = inode}; }

  // In restart_syscall: the call that goes on, if we know it.
  virtual std::optional<RawCall> resumedCall() { return std::nullopt; }

  virtual void sendSignal(int signal) = 0;
  virtual void killTree() { sendSignal(SIGKILL); }
  virtual void exitProcess(int /*status*/) { sendSignal(SIGKILL); }

  // From now on the process and its later children also stop for these calls.
  virtual void watch(const Subscription& calls) = 0;
  virtual void watchInTree(const Subscription& calls) { watch(calls); }
  virtual void watchMemory(MemoryWatch /*watch*/) {}

  virtual void refuseDetachedFiles() {}  // in the whole tree; see Setup

  // False unless a program is about to start, which will then not find the vDSO.
  virtual bool hideVdso() { return true; }

  virtual std::unique_ptr<Inspector> inspect(bool /*mayChange*/) {
    throw Error("this backend cannot inspect a process");
  }

  // At a call's entry. A call that is neither run nor answered runs as it is.
  virtual Slot stage(std::size_t size) = 0;  // zero-filled
  virtual void holdDescriptors() = 0;
  virtual bool holdId(int id) { return isInTree(id); }
  virtual void runCall(const RawCall& call, bool reportExit) = 0;
  virtual void answerCall(std::int64_t result) = 0;
  // In place of those two: the same entry is reported again after that time.
  virtual void delayCall(std::chrono::microseconds /*time*/) {
    throw Error("this backend delays no calls");
  }

  // At a call's entry or exit, as RtIfc::makeCall().
  virtual std::int64_t makeCall(Sys /*id*/, std::span<const CallArgument> /*arguments*/) {
    throw ArgumentError(ENOSYS, ArgumentError::Blame::Monitor, "this backend makes no calls");
  }

  // At a call's exit.
  virtual void setResult(std::int64_t result) = 0;

  // At a signal.
  virtual void suppressSignal() = 0;
};

}  // namespace chaperone
