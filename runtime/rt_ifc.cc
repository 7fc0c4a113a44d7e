#include "chaperone/rt_ifc.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "chaperone/inspector.h"
#include "runtime/context.h"

namespace chaperone {
namespace {

// These return twice or never, or change what the monitor must know about.
constexpr std::array kUnmakeable{Sys::fork,      Sys::vfork,        Sys::clone,   Sys::clone3,
                                 Sys::execve,    Sys::execveat,     Sys::exit,    Sys::exit_group,
                                 Sys::sigreturn, Sys::rt_sigreturn, Sys::seccomp, Sys::unknown};

}  // namespace

Context& RtIfc::context() const {
  if (context_ == nullptr) {
    throw Error("RtIfc works only inside a hook, not in configure(), a constructor or destructor");
  }
  return *context_;
}

void RtIfc::abort(int error, std::string_view message, Where where) {
  context().abort(error, message, where);
}

void RtIfc::fake(std::int64_t value, Where where) { context().fake(value, {}, where); }

void RtIfc::fake(std::int64_t value, std::string_view message, Where where) {
  context().fake(value, message, where);
}

void RtIfc::delay(std::int64_t microseconds) { context().delay(microseconds); }

void RtIfc::defer() { context().defer(); }

void RtIfc::wake(int tid) { context().processes().wake(tid); }

bool RtIfc::isDeferred(int tid) const { return context().processes().isDeferred(tid); }

void RtIfc::watchDescriptor(int fd) { context().watchDescriptor(fd); }

void RtIfc::unwatchDescriptor(int fd) { context().ownDescriptors().remove(fd); }

void RtIfc::sendSignal(int signal) { context().sendSignal(signal); }

void RtIfc::kill(int signal, std::string_view message, Where where) {
  context().kill(signal, message, where);
}

void RtIfc::killTree(std::string_view message, Where where) { context().killTree(message, where); }

void RtIfc::exitProcess(int status) {
  context().requireRightToAct("exitProcess");
  context().tracee().exitProcess(status);
}

void RtIfc::switchTo(std::string_view supervisor, const Settings& settings) {
  context().switchTo(supervisor, settings);
}

void RtIfc::watchInTree(const Subscription& calls) { context().tracee().watchInTree(calls); }

void RtIfc::report(const Event& event) { context().report(event); }

void RtIfc::setTimer(std::int64_t milliseconds) { context().setTimer(milliseconds); }

Call RtIfc::call() const { return Call(context().call().state); }

bool RtIfc::isDecided() const { return context().isDecided(); }

int RtIfc::pid() const { return context().process().pid; }

int RtIfc::tid() const { return context().tid(); }

const std::string& RtIfc::executable() const { return context().process().executable; }

Credentials RtIfc::credentials() const { return context().tracee().credentials(); }

bool RtIfc::isInTree(int pidOrTid) const { return context().tracee().isInTree(pidOrTid); }

bool RtIfc::lockIfInTree(int pidOrTid) {
  context().requireRightToAct("lockIfInTree");
  return context().tracee().holdId(pidOrTid);
}

std::vector<int> RtIfc::treeProcesses() const { return context().tracee().treeProcesses(); }

std::string RtIfc::resolve(std::string_view path, bool followLast) const {
  return context().tracee().resolve({.path = path, .followLast = followLast}, false).path;
}

Walk RtIfc::walk(std::string_view path, bool followLast) const {
  return context().tracee().walk({.path = path, .followLast = followLast});
}

OpenFile RtIfc::descriptor(int fd) const {
  if (fd < 0) {
    return {};
  }
  Resolution found =
      context().tracee().resolve({.directory = fd, .emptyNamesDirectory = true}, false);
  return found.error == 0 ? OpenFile{std::move(found.path), found.facts} : OpenFile{};
}

std::vector<int> RtIfc::descriptors() const { return context().tracee().descriptors(); }

DescriptorState RtIfc::descriptorState(int fd) const {
  return context().tracee().descriptorState(fd);
}

bool RtIfc::isOpenForWriting(int fd) const { return context().tracee().isOpenForWriting(fd); }

SocketAddress RtIfc::localAddress(int fd) const { return context().tracee().localAddress(fd); }

std::size_t RtIfc::readMemory(Address from, std::span<char> into) const {
  return context().tracee().read(from, into);
}

std::size_t RtIfc::writeMemory(Address into, std::string_view bytes) {
  context().requireRightToAct("writeMemory");
  return context().tracee().write(into, bytes);
}

std::unique_ptr<Inspector> RtIfc::inspect() {
  return context().tracee().inspect(context().mayAct());
}

std::int64_t RtIfc::makeCall(Sys id, std::initializer_list<CallArgument> arguments) {
  return makeCall(id, std::span(arguments));
}

std::int64_t RtIfc::makeCall(Sys id, std::span<const CallArgument> arguments) {
  Context& own = context();
  own.requireRightToAct("makeCall");
  if (const PendingCall& current = own.call();
      current.isArriving || (current.isUnderWay && !current.state.hasResult())) {
    throw Error("makeCall() works only in an entry or exit handler");
  }
  const CallInfo& info = callInfo(id);
  if (std::ranges::find(kUnmakeable, id) != kUnmakeable.end()) {
    throw Error(fmt::format("makeCall() cannot make {}", info.name));
  }
  if (arguments.size() > info.args.size()) {
    throw Error(fmt::format("makeCall() got {} arguments for {}, which takes {}", arguments.size(),
                            info.name, info.args.size()));
  }
  try {
    return own.tracee().makeCall(id, arguments);
  } catch (const ArgumentError& error) {
    if (!std::exchange(own.process().warnedOfUnmadeCall, true)) {
      own.report({.message = error.what()});
    }
    return -ENOSYS;
  }
}

}  // namespace chaperone
