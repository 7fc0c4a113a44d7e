#pragma once

#include <linux/filter.h>

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace chaperone {

// Builds a classic BPF program from its end to its start. BPF only jumps forward, so every target
// is then known, and how far away it is. Asking for the same code twice gives the same label.
class BpfAssembler {
 public:
  // Stands for an instruction and all that can follow it.
  enum class Label : std::size_t {};

  Label answer(std::uint32_t action);

  // A load or an arithmetic instruction, after which `next` runs.
  Label statement(std::uint16_t code, std::uint32_t operand, Label next);

  // Compares the accumulator with `operand` by BPF_JEQ, BPF_JGT, BPF_JGE or BPF_JSET.
  Label branch(std::uint16_t comparison, std::uint32_t operand, Label ifTrue, Label ifFalse);

  std::vector<sock_filter> finish(Label entry) &&;

 private:
  struct Node {
    std::uint16_t code;
    std::uint32_t operand;
    Label ifTrue;
    Label ifFalse;

    bool operator==(const Node&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Node& node) const noexcept {
      return node.code ^ (std::size_t{node.operand} << 8) ^
             (static_cast<std::size_t>(node.ifTrue) << 40) ^
             (static_cast<std::size_t>(node.ifFalse) << 52);
    }
  };

  Label emit(sock_filter instruction);
  [[nodiscard]] std::size_t distanceTo(Label target) const;

  // `target` or a stand-in for it, at most `range` instructions after the next one to be emitted.
  Label within(std::size_t range, Label target);

  std::vector<sock_filter> reversed_;
  std::vector<Label> nearest_;  // by label: the latest instruction with the same effect
  std::unordered_map<Node, Label, Hash> known_;
};

}  // namespace chaperone
