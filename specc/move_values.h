#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "specc/expression_emitter.h"

// What an expression comes to while a file gets another name. The code is that of
// chaperone/spec_names.h.

namespace chaperone::specc {

// C++ for a Shift. The operators fold what does not depend on a name.
class Truth {
 public:
  explicit Truth(std::string code) : code_(std::move(code)) {}

  static Truth always() { return Truth("Shift(true, true)"); }
  static Truth never() { return Truth("Shift(false, false)"); }
  static Truth unknown() { return Truth("Shift::unknown()"); }

  [[nodiscard]] bool isPlain() const;  // one of those three
  [[nodiscard]] const std::string& code() const { return code_; }

  Truth operator!() const;
  Truth operator&(const Truth& other) const;
  Truth operator|(const Truth& other) const;
  bool operator==(const Truth&) const = default;

 private:
  std::string code_;
};

struct MoveValue {
  enum class Form : std::uint8_t {
    Unknown,  // the name has no part in it
    Known,    // nor here, and it can be computed at the move
    Named,    // it can be computed for either name
    Blurred,  // it cannot, but is the same for both if each of the codes is
  };
  enum class Part : std::uint8_t { Whole, LastComponent, Other };

  enum class Reach : std::uint8_t { Fixed, SharedState, OwnState };  // the widest that it reads

  // In a code, this stands for the file's Arg.
  static constexpr char kFile = '\x01';

  static MoveValue ofFile();
  static MoveValue blurredFile();
  static MoveValue of(Truth truth) { return {.truth = std::move(truth)}; }

  [[nodiscard]] bool dependsOnName() const { return form >= Form::Named; }

  // As it is once the code for it is out of scope.
  [[nodiscard]] MoveValue forgotten() const;

  Form form = Form::Unknown;
  std::vector<std::string> codes;  // of a Known or Named one: it is one of these
  Part part = Part::Other;         // of the name, on which a Named one depends
  std::vector<std::string> pins;   // of a Known one, if what it can be is known at the start
  Reach reach = Reach::Fixed;
  const void* origin = nullptr;    // the variable of the path or descriptor that this is
  bool isOtherPath = false;        // it is made from a path that is not the file
  Truth truth = Truth::unknown();  // of a bool
};

// One of the two.
MoveValue eitherOf(const MoveValue& first, const MoveValue& second, const Type& type);

// The result of a pure call that is not followed further, before a bool is made a Truth.
MoveValue applyCall(const Expr& call, const std::vector<MoveValue>& operands,
                    ExpressionEmitter& expressions);

// `test` depends on the name. It is computed only under a name for which `reached` can hold.
Truth truthOfTest(const MoveValue& test, const Truth& reached, bool canFault);

// Whether the pinned names and globs show where the test's result can change. Pins what it needs.
bool pinsOperands(const Expr& test, const std::vector<MoveValue>& operands,
                  ExpressionEmitter& expressions);

}  // namespace chaperone::specc
