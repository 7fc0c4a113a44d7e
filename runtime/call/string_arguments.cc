// CharPtr and StringArray.

#include <fmt/format.h>

#include <utility>

#include "chaperone/arguments.h"
#include "runtime/backend/program_memory.h"
#include "runtime/call/argument_data.h"
#include "runtime/call/name_lookup.h"

namespace chaperone {
namespace {

void requireNoNul(std::string_view text, const ArgInfo& info) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(fmt::format("the new value of '{}' holds a NUL byte", info.name));
  }
}

}  // namespace

const std::string& CharPtr::get() const { return loadString(state(), index()).bytes; }

void CharPtr::set(std::string_view value) {
  requireNoNul(value, info());
  if (state().beginSet(index())) {
    state().replace(index(), state().arg(index()).value, std::string(value));
  }
}

void CharPtr::lockVal() {
  if (state().beginLock(index())) {
    loadString(state(), index()).locked = true;
    holdEarlierLookup(state(), index());
  }
}

const std::vector<std::string>& StringArray::get() const {
  ArgState& arg = state().arg(index());
  if (!arg.value.loaded && !isNull()) {
    arg.strings = readStringArray(state().tracee(), address(), state().raw().wordSize);
  }
  arg.value.loaded = true;
  return arg.strings;
}

void StringArray::set(std::vector<std::string> values) {
  for (const std::string& value : values) {
    requireNoNul(value, info());
  }
  ArgState& arg = state().arg(index());
  if (state().beginSet(index()) && (!arg.value.isStaged() || arg.strings != values)) {
    arg.strings = std::move(values);
    arg.value.loaded = true;
    arg.value.replaced = true;
    state().noteChange(index());
  }
}

void StringArray::lockVal() {
  if (state().beginLock(index())) {
    std::ignore = get();
    state().arg(index()).value.locked = true;
  }
}

}  // namespace chaperone
