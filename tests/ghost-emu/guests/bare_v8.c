// Plain SPARC V8 with no C library: the instructions that later compilers no longer emit, and
// delay slots in every form. Prints a digest for each.

typedef unsigned Word;

static long callKernel(long number, long first, const void* second, long third) {
  long result = 0;
  __asm__ volatile("mov %1, %%g1; mov %2, %%o0; mov %3, %%o1; mov %4, %%o2; ta 0x10; mov %%o0, %0"
                   : "=r"(result)
                   : "r"(number), "r"(first), "r"(second), "r"(third)
                   : "g1", "o0", "o1", "o2", "cc", "memory");
  return result;
}

static void print(Word digest) {
  char line[9];
  for (int i = 0; i < 8; ++i) {
    line[i] = "0123456789abcdef"[digest >> (28 - 4 * i) & 15];
  }
  line[8] = '\n';
  callKernel(4, 1, line, sizeof line);
}

static const Word kValues[] = {1, 2, 3, 4, 100, 0x7fffffff, 0x80000000, 0xfffffffc, 0xffffffff};

// Adds a bit to %1 for each condition, through annulled and plain delay slots.
#define CONDITION(name) \
  "b" name ",a 1f; add %1, 1, %1; 1: b" name " 2f; sll %1, 1, %1; xor %1, 4, %1; 2:"
// clang-format off
#define CONDITIONS \
  CONDITION("e") CONDITION("le") CONDITION("l") CONDITION("leu") CONDITION("cs") CONDITION("neg") \
  CONDITION("vs") CONDITION("ne") CONDITION("g") CONDITION("ge") CONDITION("gu") CONDITION("cc") \
  CONDITION("pos") CONDITION("vc") CONDITION("n") CONDITION("a")
// clang-format on

#define CHECK(operation)                                                                           \
  {                                                                                                \
    Word digest = 0;                                                                               \
    for (int i = 0; i < 81; ++i) {                                                                 \
      Word result = 0;                                                                             \
      Word taken = 0;                                                                              \
      Word y = kValues[i % 7] & 0x80000003;                                                        \
      __asm__("wr %2, %%y; cmp %4, %3; nop; nop;" operation " %3, %4, %0;" CONDITIONS "rd %%y, %2" \
              : "=&r"(result), "+&r"(taken), "+&r"(y)                                              \
              : "r"(kValues[i / 9]), "r"(kValues[i % 9])                                           \
              : "cc");                                                                             \
      digest = (digest * 31 + result) * 31 + taken + y;                                            \
    }                                                                                              \
    print(digest);                                                                                 \
  }

__attribute__((noinline)) static Word fibonacci(Word n) {
  return n < 2 ? n : fibonacci(n - 1) ^ (fibonacci(n - 2) + n);
}

void start(void) {
  // clang-format off
  CHECK("addcc") CHECK("subcc") CHECK("addxcc") CHECK("subxcc") CHECK("addx")
  CHECK("subx") CHECK("andcc") CHECK("andncc") CHECK("orcc") CHECK("orncc")
  CHECK("xorcc") CHECK("xnorcc") CHECK("umul") CHECK("smul") CHECK("umulcc")
  CHECK("smulcc") CHECK("mulscc") CHECK("udivcc") CHECK("sdivcc") CHECK("taddcc")
  CHECK("tsubcc") CHECK("sll") CHECK("srl") CHECK("sra")
      // clang-format on
      // A branch in a delay slot: one instruction at the first target, then the second target.
      Word path = 0;
  __asm__("ba 1f; ba 2f; add %0, 1, %0; 1: add %0, 2, %0; add %0, 4, %0; 2: add %0, 8, %0"
          : "+r"(path));
  Word cell = 0x01020304;
  Word old = 5;
  __asm__("swap %1, %0; ldstub %1, %%g1" : "+r"(old), "+m"(cell) : : "g1");
  print(path + old + cell);
  print(fibonacci(20));
  callKernel(1, 3, 0, 0);
}
