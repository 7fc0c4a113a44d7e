#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "chaperone/call_table.h"

// How the log shows an argument. The rows are generated from runtime/table/arguments.forms.

namespace chaperone {

enum class Shape : std::uint8_t {
  Unused,  // the register holds leftovers

  // One integer.
  Signed,
  Unsigned,
  Bits,
  Address,
  Descriptor,
  Signal,
  SignalSet,
  WaitStatus,
  Device,
  Pointer,  // to `element`

  Struct,
  EpollEvent,
  String,

  // These have a count.
  Array,  // of `element`
  Text,
  DescriptorSet,  // counts bits
  ProcessorSet,
  Entries,
  Entries64,
};

struct Form;

struct FormMember {
  std::string_view name;  // empty for padding
  const Form* form;
  bool isRequired;  // an array leaves out the elements in which it is 0
};

struct Form {
  Shape shape = Shape::Unused;
  std::uint8_t width = 0;       // of an integer; 0 is the caller's word
  std::int16_t constants = -1;  // an index into constantSets()
  std::int16_t count = -1;      // -1 where the call tells
  const Form* element = nullptr;
  std::span<const FormMember> members;
};

struct MaskedValue {
  std::int64_t value;
  std::uint64_t mask;
};

// Holds if the argument has any of the values.
struct FormChoice {
  std::uint8_t arg;
  std::span<const MaskedValue> values;
};

struct FormRule {
  Sys call = Sys::unknown;
  std::uint8_t arg = 0;
  std::int8_t countArg = kNoArg;
  std::uint8_t wordSize = 0;  // if not 0, the rule is for this ABI's call `number` alone
  int number = 0;
  std::span<const FormChoice> choices;
  const Form* given = nullptr;
  const Form* returned = nullptr;
};

struct ControlForm {
  int level;
  int type;
  std::string_view name;
  const Form* form;
};

// In the order of Sys. Of an argument's rules, the first that holds applies.
std::span<const FormRule> formRules();
std::span<const ControlForm> controlForms();
const Form& netlinkHeaderForm();

}  // namespace chaperone
