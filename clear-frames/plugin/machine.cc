#include "machine.h"

namespace clear_frames {
namespace {

constexpr HOST_WIDE_INT kWidth = 16;
constexpr HOST_WIDE_INT kMostUnrolled = 256;
constexpr HOST_WIDE_INT kLoopStep = 64;

std::string digits(HOST_WIDE_INT number) { return std::to_string(number); }

}  // namespace

#ifdef GCC_AARCH64_H

bool isSupported() { return !TARGET_ILP32; }

// A frame with SVE vectors is reckoned with the longest that there can be.
HOST_WIDE_INT frameSize() {
  constexpr int kMostFurtherQuadwords = 15;
  const poly_int64 size = cfun->machine->frame.frame_size;
  return size.coeffs[0] + (kMostFurtherQuadwords * size.coeffs[1]);
}

bool isDataRegister(unsigned number) { return number <= R17_REGNUM || FP_REGNUM_P(number); }

// x9 and x10 carry no argument, result or target of a call.
Code clearBelow(HOST_WIDE_INT size, const HARD_REG_SET& /*spare*/) {
  Code code;
  const HOST_WIDE_INT unrolled = size <= kMostUnrolled ? size : size % kLoopStep;
  for (HOST_WIDE_INT below = kWidth; below <= unrolled; below += kWidth) {
    code.text += "stp xzr, xzr, [sp, -" + digits(below) + "]\n\t";
  }
  if (const HOST_WIDE_INT rounds = (size - unrolled) / kLoopStep; rounds > 0) {
    code.text += "sub x9, sp, " + digits(unrolled) + "\n\tmov x10, " + digits(rounds & 0xffff) +
                 "\n\tmovk x10, " + digits(rounds >> 16) +
                 ", lsl 16\n"
                 "9971:\tstp xzr, xzr, [x9, -16]\n\tstp xzr, xzr, [x9, -32]\n\t"
                 "stp xzr, xzr, [x9, -48]\n\tstp xzr, xzr, [x9, -64]!\n\t"
                 "sub x10, x10, 1\n\tcbnz x10, 9971b";
    code.clobbered = {R9_REGNUM, R10_REGNUM};
  }
  return code;
}

RangeCode clearRange(bool endsAtStackPointer) {
  return {std::string(endsAtStackPointer ? "mov %1, sp\n" : "") +
              "9971:\tcmp %1, %0\n\tb.ls 9972f\n\tstp xzr, xzr, [%1, -16]!\n\tb 9971b\n9972:",
          "=r", "=r", nullptr};
}

#else

namespace {

std::string inAnyDialect(const std::string& text) {
  return ix86_asm_dialect == ASM_INTEL ? ".att_syntax\n\t" + text + "\n\t.intel_syntax noprefix"
                                       : text;
}

// Clears 16 bytes at an offset from `base`, such as "(%rsp)".
std::string store(HOST_WIDE_INT offset, const std::string& base, bool hasVector) {
  if (hasVector) {
    return (TARGET_AVX ? "vmovups %xmm15, " : "movups %xmm15, ") + digits(offset) + base + "\n\t";
  }
  return "movq $0, " + digits(offset + 8) + base + "\n\tmovq $0, " + digits(offset) + base + "\n\t";
}

}  // namespace

bool isSupported() { return TARGET_LP64; }

// GCC's figure has the return address, and lacks the red zone.
HOST_WIDE_INT frameSize() {
  return current_function_static_stack_size - UNITS_PER_WORD + cfun->machine->frame.red_zone_size +
         current_function_pushed_stack_size.to_constant();
}

bool isDataRegister(unsigned number) { return GENERAL_REGNO_P(number) || SSE_REGNO_P(number); }

// From the top down, so that a stack which is too small meets its guard page.
Code clearBelow(HOST_WIDE_INT size, const HARD_REG_SET& spare) {
  Code code;
  const bool hasVector = TARGET_SSE && TEST_HARD_REG_BIT(spare, XMM15_REG);
  if (hasVector) {
    code = {TARGET_AVX ? "vxorps %xmm15, %xmm15, %xmm15\n\t" : "xorps %xmm15, %xmm15\n\t",
            {XMM15_REG}};
  }
  const unsigned counter = TEST_HARD_REG_BIT(spare, R11_REG) ? R11_REG : R10_REG;
  const bool loops = size > kMostUnrolled && TEST_HARD_REG_BIT(spare, counter);
  const HOST_WIDE_INT unrolled = loops ? size % kLoopStep : size;
  for (HOST_WIDE_INT below = kWidth; below <= unrolled; below += kWidth) {
    code.text += store(-below, "(%rsp)", hasVector);
  }
  if (loops) {
    const std::string name = counter == R11_REG ? "%r11" : "%r10";
    code.text += "movq $" + digits(-unrolled) + ", " + name + "\n9971:\t";
    for (HOST_WIDE_INT below = kWidth; below <= kLoopStep; below += kWidth) {
      code.text += store(-below, "(%rsp," + name + ")", hasVector);
    }
    code.text += "subq $64, " + name + "\n\tcmpq $" + digits(-size) + ", " + name + "\n\tjne 9971b";
    code.clobbered.insert(code.clobbered.end(), {counter, FLAGS_REG});
  }
  code.text = inAnyDialect(code.text);
  return code;
}

RangeCode clearRange(bool endsAtStackPointer) {
  return {inAnyDialect(std::string(endsAtStackPointer ? "movq %%rsp, %%rcx\n\t" : "") +
                       "subq %%rdi, %%rcx\n\tjbe 9972f\n\txorl %%eax, %%eax\n\trep stosb\n9972:"),
          "=D", "=c", "rax"};
}

#endif

}  // namespace clear_frames
