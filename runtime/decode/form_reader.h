#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "chaperone/value.h"
#include "runtime/backend/tracee.h"
#include "runtime/decode/form.h"

namespace chaperone {

// Decodes a program's data by a Form. Each method throws ArgumentError if it cannot read.
class FormReader {
 public:
  struct Options {
    unsigned wordSize = sizeof(void*);
    std::size_t bufferLimit = 0;
    bool showsTargets = false;
  };

  FormReader(Tracee& tracee, Options options) : tracee_(&tracee), options_(options) {}

  // A register or a member. `count` is for a pointer to a form that has none of its own.
  [[nodiscard]] Value ofInteger(const Form& form, std::uint64_t bits,
                                std::uint64_t count = 0) const;

  // Data of a known length. Nothing if the form does not fit it.
  [[nodiscard]] std::optional<Value> ofData(const Form& form, std::string_view bytes) const;

  [[nodiscard]] Value ofDescriptor(std::int64_t fd) const;
  [[nodiscard]] std::size_t sizeOf(const Form& form, std::uint64_t count = 0) const;

 private:
  [[nodiscard]] std::size_t alignmentOf(const Form& form) const;
  [[nodiscard]] Value ofMemory(const Form& form, Address place, std::uint64_t count) const;
  [[nodiscard]] Value ofBytes(const Form& form, std::string_view bytes) const;
  [[nodiscard]] std::optional<Value> ofStruct(const Form& form, std::string_view bytes) const;
  [[nodiscard]] Value ofArray(const Form& element, std::string_view bytes) const;
  [[nodiscard]] Value ofSet(const Form& form, std::string_view bytes) const;
  [[nodiscard]] Value ofEntries(const Form& form, std::string_view bytes) const;
  [[nodiscard]] bool isFull(Value& list) const;

  Tracee* tracee_;
  Options options_;
};

}  // namespace chaperone
