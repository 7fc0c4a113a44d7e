#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chaperone/api.h"
#include "chaperone/call.h"
#include "chaperone/call_argument.h"
#include "chaperone/event.h"

namespace chaperone {

class Context;
class Inspector;
struct Walk;

struct Credentials {
  std::uint32_t uid = 0;
  std::uint32_t euid = 0;
  std::uint32_t gid = 0;
  std::uint32_t egid = 0;
};

// Parameter names and values, as `-p` gives them.
using Settings = std::vector<std::pair<std::string, std::string>>;

// How log() prints an argument. Add overloads for your own types.
inline std::string toText(std::string_view text) { return std::string(text); }
inline std::string toText(std::same_as<bool> auto flag) { return flag ? "true" : "false"; }
template <std::integral T>
  requires(!std::same_as<T, bool>)
std::string toText(T number) {
  return std::to_string(number);
}
inline std::string toText(const Integer& number) { return std::to_string(number.get()); }
inline std::string toText(const CharPtr& text) { return text.get(); }
inline std::string toText(const Path& path) { return path.resolved(); }
inline std::string toText(const SockAddr& address) { return address.get().text(); }

// Replaces each `{}` with the next value; `{{` and `}}` are braces.
CHAPERONE_API std::string fillIn(std::string_view format,
                                 std::initializer_list<std::string> values);

// What a supervisor can ask of the runtime. These act on the process whose hook is running.
class CHAPERONE_API RtIfc {
 public:
  // At entry: the call does not run, and fails with `error` or returns `value`. The first
  // abort(), fake() or kill() of a call decides it; the handler itself runs on.
  void abort(int error, std::string_view message = {}, Where where = Where::here());
  void fake(std::int64_t value, Where where = Where::here());
  void fake(std::int64_t value, std::string_view message, Where where);

  // In onArrival(): the thread waits that long before any entry handler runs. Others go on.
  void delay(std::int64_t microseconds);

  // At entry: puts the verdict off. The thread waits while the rest of the tree goes on, and no
  // later supervisor sees the call. After wake(), it comes to every supervisor as a new call, so
  // nothing rests on what was true before the wait. A signal that asks the process to end, such as
  // SIGINT, makes it fail with EINTR instead.
  void defer();
  void wake(int tid);  // in any hook; nothing happens unless that thread's call is deferred
  [[nodiscard]] bool isDeferred(int tid) const;

  // Calls onReadable() for as long as one of the supervisor's own descriptors has input or has hung
  // up. Stop watching it before you close it.
  void watchDescriptor(int fd);
  void unwatchDescriptor(int fd);

  // Signals the thread. Unlike kill(), this decides nothing and writes no event.
  void sendSignal(int signal);

  // Signals the process. At entry the call does not run, and fails with EPERM if it survives.
  void kill(int signal, std::string_view message = {}, Where where = Where::here());

  // As kill() with SIGKILL, for every process under this monitor.
  void killTree(std::string_view message = {}, Where where = Where::here());

  // Makes the process exit with this status before it runs more of its own code. A call that it
  // is entering still runs. One that resists, as by a seccomp filter of its own, needs kill().
  void exitProcess(int status);

  // Replaces this supervisor, for this process and its later children, from the next call on.
  void switchTo(std::string_view supervisor, const Settings& settings = {});

  // From now on every process of the tree stops for these calls of Setup::laterEntries(). Any
  // that are under way are ended or begun anew. Throws ArgumentError if a thread stalls in one.
  void watchInTree(const Subscription& calls);

  // Writes a `note` event.
  template <class... Args>
  void log(std::string_view format, const Args&... args) {
    report({.message = fillIn(format, {toText(args)...})});
  }
  void report(const Event& event);

  // Calls onTimer() periodically in this process and its later children; 0 stops it.
  void setTimer(std::int64_t milliseconds);

  [[nodiscard]] Call call() const;  // inside an entry or exit handler
  [[nodiscard]] bool isDecided() const;
  [[nodiscard]] int pid() const;
  [[nodiscard]] int tid() const;
  [[nodiscard]] const std::string& executable() const;
  [[nodiscard]] Credentials credentials() const;

  // The processes and threads under this monitor that have not ended.
  [[nodiscard]] bool isInTree(int pidOrTid) const;
  [[nodiscard]] std::vector<int> treeProcesses() const;

  // At entry: as isInTree(), and the id cannot pass to another process until the call has used it.
  [[nodiscard]] bool lockIfInTree(int pidOrTid);

  // Resolves a name of the supervisor's own, as Path::resolved() does for the program's.
  [[nodiscard]] std::string resolve(std::string_view path, bool followLast = true) const;
  [[nodiscard]] Walk walk(std::string_view path, bool followLast = true) const;  // as Path::walk()

  // Of the calling thread's descriptors. Lock the argument first, if a verdict depends on these.
  [[nodiscard]] std::vector<int> descriptors() const;  // those that are open, in order
  [[nodiscard]] OpenFile descriptor(int fd) const;
  [[nodiscard]] DescriptorState descriptorState(int fd) const;
  [[nodiscard]] bool isOpenForWriting(int fd) const;       // true also if we cannot tell
  [[nodiscard]] SocketAddress localAddress(int fd) const;  // empty if it is no socket

  // For pointers that the table does not describe. Not locked. Return the bytes transferred.
  [[nodiscard]] std::size_t readMemory(Address from, std::span<char> into) const;
  std::size_t writeMemory(Address into, std::string_view bytes);

  // The process's memory map, pages and threads; include chaperone/inspector.h.
  [[nodiscard]] std::unique_ptr<Inspector> inspect();

  // In an entry or exit handler: makes the calling thread run a system call, with the program's
  // rights, and returns the result or -errno. Arguments are those of the call table, on every ABI;
  // missing ones are 0. No supervisor sees or checks the call, and no signal handler runs.
  //
  // The whole monitor waits for it, so it MUST NOT BE A CALL THAT CAN BLOCK.
  //
  // -ENOSYS means that it was not made, as when the program's own seccomp filter forbids it; the
  // first time in a process, a note names the cause. -ESRCH means that the thread has died.
  std::int64_t makeCall(Sys id, std::initializer_list<CallArgument> arguments);
  std::int64_t makeCall(Sys id, std::span<const CallArgument> arguments);

 private:
  friend class Context;
  [[nodiscard]] Context& context() const;

  Context* context_ = nullptr;
};

}  // namespace chaperone
