#include "chaperone/rt_ifc.h"

#include "runtime/context.h"

namespace chaperone {

Context& RtIfc::context() const {
  if (context_ == nullptr) {
    throw Error("RtIfc works only inside a hook, not in configure(), a constructor or destructor");
  }
  return *context_;
}

void RtIfc::abort(int error, std::string_view message, Where where) {
  context().abort(error, message, where);
}

void RtIfc::fake(std::int64_t value, Where where) { context().fake(value, where); }

void RtIfc::kill(int signal, std::string_view message, Where where) {
  context().kill(signal, message, where);
}

void RtIfc::switchTo(std::string_view supervisor, const Settings& settings) {
  context().switchTo(supervisor, settings);
}

void RtIfc::report(const Event& event) { context().report(event); }

void RtIfc::setTimer(std::int64_t milliseconds) { context().setTimer(milliseconds); }

Call RtIfc::call() const { return Call(context().call().state); }

bool RtIfc::isDecided() const { return context().isDecided(); }

int RtIfc::pid() const { return context().process().pid; }

int RtIfc::tid() const { return context().tid(); }

const std::string& RtIfc::executable() const { return context().process().executable; }

Credentials RtIfc::credentials() const { return context().tracee().credentials(); }

std::string RtIfc::resolve(std::string_view path, bool followLast) const {
  return context().tracee().resolve({.path = path, .followLast = followLast}, false).path;
}

std::size_t RtIfc::readMemory(Address from, std::span<char> into) const {
  return context().tracee().read(from, into);
}

std::size_t RtIfc::writeMemory(Address into, std::string_view bytes) {
  context().requireRightToAct("writeMemory");
  return context().tracee().write(into, bytes);
}

}  // namespace chaperone
