// At a return or a tail call the stack pointer is back where it was, so the whole frame lies below
// it: variables, spills, saved registers, pushed arguments and the red zone.

#include "machine.h"
#include "passes.h"

namespace clear_frames {
namespace {

// Shrink-wrapping leaves a quick way out that sets up no frame.
std::set<basic_block> blocksWithFrame() {
  std::vector<basic_block> left;
  for (rtx_insn* insn = get_insns(); insn != nullptr; insn = NEXT_INSN(insn)) {
    if (NOTE_P(insn) && NOTE_KIND(insn) == NOTE_INSN_PROLOGUE_END &&
        BLOCK_FOR_INSN(insn) != nullptr) {
      left.push_back(BLOCK_FOR_INSN(insn));
    }
  }
  if (left.empty() || !crtl->shrink_wrapped) {
    left = {ENTRY_BLOCK_PTR_FOR_FN(cfun)};
  }
  std::set<basic_block> found;
  while (!left.empty()) {
    basic_block block = left.back();
    left.pop_back();
    if (found.insert(block).second) {
      for (edge way : block->succs) {
        left.push_back(way->dest);
      }
    }
  }
  return found;
}

// Those that neither the caller nor the target of a tail call expects anything of. At a return, the
// result's are among them.
HARD_REG_SET spareRegisters(const rtx_insn* exit) {
  HARD_REG_SET spare;
  CLEAR_HARD_REG_SET(spare);
  for (unsigned number = 0; number < FIRST_PSEUDO_REGISTER; ++number) {
    const bool isNeeded =
        CALL_P(exit) && (refers_to_regno_p(number, PATTERN(exit)) ||
                         (CALL_INSN_FUNCTION_USAGE(exit) != nullptr &&
                          refers_to_regno_p(number, CALL_INSN_FUNCTION_USAGE(exit))));
    if (isDataRegister(number) && fixed_regs[number] == 0 &&
        this_target_hard_regs->x_call_used_regs[number] != 0 &&
        crtl->abi->clobbers_full_reg_p(number) && !isNeeded) {
      SET_HARD_REG_BIT(spare, number);
    }
  }
  return spare;
}

// -fzero-call-used-regs sees only to returns.
void clearRegistersBefore(rtx_insn* call, HARD_REG_SET registers) {
  for (unsigned number = 0; number < FIRST_PSEUDO_REGISTER; ++number) {
    if (!df_regs_ever_live_p(number)) {
      CLEAR_HARD_REG_BIT(registers, number);
    }
  }
  if (hard_reg_set_empty_p(registers)) {
    return;
  }
  start_sequence();
  targetm.calls.zero_call_used_regs(registers);
  rtx_insn* zeroing = get_insns();
  end_sequence();
  emit_insn_before(zeroing, call);
}

// The clobbers tell callers that were compiled with -fipa-ra.
void emitBefore(rtx_insn* exit, const Code& code) {
  rtx body = gen_rtx_ASM_INPUT_loc(VOIDmode, ggc_strdup(code.text.c_str()), BUILTINS_LOCATION);
  MEM_VOLATILE_P(body) = 1;
  std::vector<rtx> parts{
      body, gen_rtx_CLOBBER(VOIDmode, gen_rtx_MEM(BLKmode, gen_rtx_SCRATCH(VOIDmode)))};
  for (const unsigned number : code.clobbered) {
    parts.push_back(gen_rtx_CLOBBER(VOIDmode, gen_rtx_REG(reg_raw_mode[number], number)));
  }
  emit_insn_before(
      gen_rtx_PARALLEL(VOIDmode, gen_rtvec_v(static_cast<int>(parts.size()), parts.data())), exit);
}

class FramePass final : public rtl_opt_pass {
 public:
  FramePass() : rtl_opt_pass({.type = RTL_PASS, .name = "clear_frames", .tv_id = TV_NONE}, g) {}

  unsigned execute(function* /*current*/) override {
    constexpr HOST_WIDE_INT kAlignment = 16;
    if (crtl->calls_eh_return) {
      return 0;  // the unwinder's own, whose stack pointer ends up elsewhere
    }
    const HOST_WIDE_INT size = (frameSize() + kAlignment - 1) / kAlignment * kAlignment;
    const std::set<basic_block> framed = blocksWithFrame();
    for (rtx_insn* insn = get_insns(); insn != nullptr; insn = NEXT_INSN(insn)) {
      const bool isTailCall = CALL_P(insn) && SIBLING_CALL_P(insn);
      if (!isTailCall && returnjump_p(insn) == 0) {
        continue;
      }
      const HARD_REG_SET spare = spareRegisters(insn);
      if (isTailCall) {
        clearRegistersBefore(insn, spare);
      }
      if (size > 0 && (BLOCK_FOR_INSN(insn) == nullptr || framed.contains(BLOCK_FOR_INSN(insn)))) {
        emitBefore(insn, clearBelow(size, spare));
      }
    }
    return 0;
  }
};

}  // namespace

opt_pass* makeFramePass() { return new FramePass; }

}  // namespace clear_frames
