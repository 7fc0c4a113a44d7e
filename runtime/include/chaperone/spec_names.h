#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>

#include "chaperone/api.h"
#include "chaperone/spec_argument.h"

// For each rule that tests a name, specc writes a function that follows the rule's conditions for
// both names of a file at once, with every other test taken as unknown.

namespace chaperone::spec {

// The pairs of values that a condition can have, under a file's old name and under its new one.
class CHAPERONE_API Shift {
 public:
  Shift(bool before, bool after);

  static Shift unknown();   // either value, but the same under both names
  static Shift anything();  // any pair
  static Shift unknownIf(bool isSame) { return isSame ? unknown() : anything(); }

  // For a test that can fault. If it does under both names, they make no difference to it.
  template <class Before, class After>
  static Shift attempt(Before before, After after) {
    const int first = outcome(before);
    const int second = outcome(after);
    return first < 0 || second < 0 ? unknownIf(first == second) : Shift(first > 0, second > 0);
  }

  [[nodiscard]] bool canBe(bool before, bool after) const;
  [[nodiscard]] bool before() const;  // it can hold under the old name
  [[nodiscard]] bool after() const;

  Shift operator!() const;
  Shift operator&(Shift other) const;
  Shift operator|(Shift other) const;
  Shift operator+(Shift other) const;  // it is this one or that one

 private:
  explicit Shift(unsigned pairs) : pairs_(pairs) {}

  template <class Test>
  static int outcome(Test test) {
    try {
      return test() ? 1 : 0;
    } catch (const std::exception&) {
      return -1;
    }
  }

  unsigned pairs_;
};

// A file that is about to get another name, as one rule sees it.
class Move {
 public:
  Move() = default;
  Move(const Move&) = delete;
  Move& operator=(const Move&) = delete;

  // Where `when` holds the rule has an effect, which the file must not get away from. If the rule
  // `judgesWrites`, nor may a file that was written elsewhere take a name under which it has.
  virtual void restricts(Shift when, bool judgesWrites) = 0;

  // There it spares a call from `on default`, as do the other rules of its group.
  virtual void allows(std::size_t group, Shift when, bool judgesWrites) = 0;

  // There it stores the name, so the file must not have two.
  virtual void remembers(Shift when) = 0;

  // Whether the name is one that its sequence has kept.
  virtual Shift isKept() = 0;

  Arg from;
  Arg to;
  bool isInside = false;  // of a directory that is being renamed
  bool replaces = false;  // another file has the new name

 protected:
  ~Move() = default;
};

}  // namespace chaperone::spec
