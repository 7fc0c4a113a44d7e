// Integer, and what all argument classes share.

#include <cerrno>

#include "chaperone/arguments.h"
#include "runtime/call/call_state.h"

namespace chaperone {

const ArgInfo& Argument::info() const { return call_->argInfo(index_); }

Address Pointer::address() const { return state().address(index()); }

std::int64_t Integer::get() const {
  if (index() == kResultIndex) {
    return state().result();
  }
  state().turn().guarded.set(index());
  return state().value(index());
}

void Integer::set(std::int64_t value) {
  if (index() == kResultIndex) {
    state().setResult(value);
  } else {
    // Those who check the new value must see what the kernel will make of it.
    state().setValue(
        index(), extend(static_cast<std::uint64_t>(value), info().type, state().raw().wordSize));
  }
}

void Integer::lockVal() {
  const bool isDescriptor =
      info().meaning == IntMeaning::Descriptor || info().meaning == IntMeaning::DirDescriptor;
  if (state().beginLock(index()) && isDescriptor) {
    state().tracee().holdDescriptors();
    state().arg(index()).resolutionIsHeld = true;
  }
}

std::string Integer::path() const {
  std::string path = state().tracee().descriptorPath(static_cast<int>(get()));
  // No lock keeps a number free: another thread could open any file under it before the call runs.
  const bool mayBeFree = index() == kResultIndex || get() < 0 || info().name == "newfd";
  if (path.empty() && !mayBeFree && state().arg(index()).resolutionIsHeld) {
    state().doom(EBADF);
  }
  return path;
}

}  // namespace chaperone
