// Prints a digest of each VIS instruction's results. A native build computes them in plain C
// instead, since qemu 7.2 lacks most of the instructions and gets others wrong.

#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef uint64_t U64;
typedef int64_t S64;

// The operands, %gsr, and the destination before and after.
struct State {
  U64 a, b, gsr, r;
};

#ifdef __sparc__
// Both kinds of register get the operands. %f1, %f3 and %f5 are the low halves.
#define BODY(text, ...)                                                          \
  __asm__ volatile(                                                              \
      "ldx [%0], %%o0; ldx [%0+8], %%o1; ldx [%0+16], %%o2; wr %%o2, 0, %%gsr\n" \
      "ldd [%0], %%f0; ldd [%0+8], %%f2; ldd [%0+24], %%f4\n" text               \
      :                                                                          \
      : "r"(s)                                                                   \
      : "o0", "o1", "o2", "f0", "f1", "f2", "f3", "f4", "f5", "cc", "memory")
#else
#define BODY(text, ...)                       \
  const U64 a = s->a, b = s->b, gsr = s->gsr; \
  U64 r = s->r;                               \
  (void)a, (void)b, (void)gsr;                \
  __VA_ARGS__;                                \
  s->r = r

static S64 u(U64 vector, int width, int i) {
  return (S64)(vector << (64 - width * (i + 1)) >> (64 - width));
}
static S64 n(U64 vector, int width, int i) {
  return (S64)(vector << (64 - width * (i + 1))) >> (64 - width);
}
static S64 clip(S64 value, S64 low, S64 high) {
  return value < low ? low : (value > high ? high : value);
}
static S64 least(S64 x, S64 y) { return x < y ? x : y; }
static S64 most(S64 x, S64 y) { return x > y ? x : y; }

static U64 distance(U64 a, U64 b) {
  U64 sum = 0;
  for (int i = 0; i < 8; ++i) {
    sum += most(u(a, 8, i), u(b, 8, i)) - least(u(a, 8, i), u(b, 8, i));
  }
  return sum;
}

static U64 edge(U64 a, U64 b, int lanes, int isLittle) {
  const unsigned all = (1U << lanes) - 1;
  const int first = (int)(a % 8) * lanes / 8;
  const int spare = lanes - 1 - ((int)(b % 8) * lanes / 8);
  const unsigned left = isLittle ? all << first : all >> first;
  const unsigned right = isLittle ? all >> spare : all << spare;
  return all & (a / 8 == b / 8 ? left & right : left);
}

static U64 array(U64 a, U64 b) {
  const U64 x = a >> 11, y = a >> 33, z = a >> 55, size = b % 4, upper = (1U << size) - 1;
  return (x & 3) | (y & 3) << 2 | (z & 1) << 4 | (x >> 2 & 15) << 5 | (y >> 2 & 15) << 9 |
         (z >> 1 & 15) << 13 | (x >> 6 & upper) << 17 | (y >> 6 & upper) << (17 + size) |
         (z >> 5) << (17 + 2 * size);
}

static U64 carryless(U64 a, U64 b, int isHigh) {
  U64 product = 0;
  for (int i = isHigh; i < 64; ++i) {
    product ^= (b >> i & 1) * (isHigh ? a >> (64 - i) : a << i);
  }
  return product;
}

static U64 bitsOf(double value) {
  return (union {
           double real;
           U64 bits;
         }){value}
      .bits;
}
static U64 singleBitsOf(float value) {
  return (union {
           float real;
           uint32_t bits;
         }){value}
      .bits;
}
#endif

// `count` results of `out` bits, from lanes x and y of `in` bits, which `get` reads.
#define LANES(get, in, out, count, value)             \
  r = 0;                                              \
  for (int i = 0; i < (count); ++i) {                 \
    const S64 x = get(a, in, i), y = get(b, in, i);   \
    (void)x, (void)y;                                 \
    r |= (U64)u((U64)(value), out, 0) << (i * (out)); \
  }
#define EACH(get, width, value) LANES(get, width, width, 64 / (width), value)
#define MASK(get, width, value) LANES(get, width, 1, 64 / (width), value)

#define WIDE "\nstd %%f4, [%0+24]"
#define SINGLE "\nfzeros %%f4" WIDE
#define INTEGER "\nstx %%o2, [%0+24]"
#define DDD " %%f0, %%f2, %%f4" WIDE
#define SSD " %%f1, %%f3, %%f4" WIDE
#define SSS " %%f1, %%f3, %%f5" SINGLE
#define DDI " %%f0, %%f2, %%o2" INTEGER
#define III " %%o0, %%o1, %%o2" INTEGER
#define NEAR "and %%o1, 15, %%o1; xor %%o0, %%o1, %%o1\n"
#define SMALL "and %%o1, 3, %%o1\n"
#define CARRY "cmp %%o0, %%o1\n"
#define MASKED " %%o1; rd %%gsr, %%o2; srlx %%o2, 32, %%o2" INTEGER
#define DOUBLES "fitod %%f1, %%f0; fitod %%f3, %%f2\n"
#define SINGLES "fitos %%f1, %%f1; fitos %%f3, %%f3\n"
#define SCALE ((int)(gsr >> 3) & 15)
#define DA ((double)(int32_t)a)
#define DB ((double)(int32_t)b)
#define FA ((float)(int32_t)a)
#define FB ((float)(int32_t)b)

// clang-format off
#define INSTRUCTIONS(X) \
  X(edge8, NEAR, III, r = edge(a, a ^ (b & 15), 8, 0)) \
  X(edge8l, NEAR, III, r = edge(a, a ^ (b & 15), 8, 1)) \
  X(edge16, NEAR, III, r = edge(a, a ^ (b & 15), 4, 0)) \
  X(edge16ln, NEAR, III, r = edge(a, a ^ (b & 15), 4, 1)) \
  X(edge32n, NEAR, III, r = edge(a, a ^ (b & 15), 2, 0)) \
  X(edge32l, NEAR, III, r = edge(a, a ^ (b & 15), 2, 1)) \
  X(array8, SMALL, III, r = array(a, b)) \
  X(array16, SMALL, III, r = array(a, b) * 2) \
  X(array32, SMALL, III, r = array(a, b) * 4) \
  X(alignaddr, "", III, r = (a + b) & ~7ULL) \
  X(faligndata, "", DDD, r = (U64)(((__uint128_t)a << 64 | b) >> (64 - (gsr % 8 * 8)))) \
  X(fmul8x16, "", " %%f1, %%f2, %%f4" WIDE, EACH(n, 16, (u(a, 8, i) * y + 128) >> 8)) \
  X(fmul8x16au, "", SSD, LANES(u, 8, 16, 4, (x * n(b, 16, 1) + 128) >> 8)) \
  X(fmul8x16al, "", SSD, LANES(u, 8, 16, 4, (x * n(b, 16, 0) + 128) >> 8)) \
  X(fmul8sux16, "", DDD, EACH(n, 16, (n(a, 8, 2 * i + 1) * y + 128) >> 8)) \
  X(fmul8ulx16, "", DDD, EACH(n, 16, (u(a, 8, 2 * i) * y + 32768) >> 16)) \
  X(fmuld8sux16, "", SSD, LANES(n, 16, 32, 2, n(a, 8, 2 * i + 1) * y * 256)) \
  X(fmuld8ulx16, "", SSD, LANES(n, 16, 32, 2, u(a, 8, 2 * i) * y)) \
  X(fpack16, "", " %%f2, %%f5" SINGLE, LANES(n, 16, 8, 4, clip(y * (1 << SCALE) / 128, 0, 255))) \
  X(fpack32, "", DDD, EACH(n, 32, x * 256 + clip(y * (1 << SCALE) >> 23, 0, 255))) \
  X(fpackfix, "", " %%f2, %%f5" SINGLE, LANES(n, 32, 16, 2, clip(y * (1 << SCALE) >> 16, -32768, 32767))) \
  X(fexpand, "", " %%f3, %%f4" WIDE, LANES(u, 8, 16, 4, y * 16)) \
  X(fpmerge, "", SSD, LANES(u, 8, 16, 4, x * 256 + y)) \
  X(pdist, "", DDD, r += distance(a, b)) \
  X(fpadd16, "", DDD, EACH(n, 16, x + y)) \
  X(fpsub32s, "", SSS, r = (uint32_t)(a - b)) \
  X(fcmple16, "", DDI, MASK(n, 16, x <= y)) \
  X(fcmpgt32, "", DDI, MASK(n, 32, x > y)) \
  X(fcmpeq16, "", DDI, MASK(n, 16, x == y)) \
  X(fcmpne32, "", DDI, MASK(n, 32, x != y)) \
  X(fornot1, "", DDD, r = ~a | b) \
  X(bmask, "", " %%o0, %%o1, %%g0; rd %%gsr, %%o2" INTEGER, r = (a + b) << 32 | (uint32_t)gsr) \
  X(bshuffle, "", DDD, EACH(u, 8, ((__uint128_t)a << 64 | b) >> (120 - 8 * u(gsr, 4, 8 + i)))) \
  X(addxc, CARRY, III, r = a + b + (a < b)) \
  X(subxc, CARRY, III, r = a - b - (a < b)) \
  X(addxccc, CARRY, " %%o0, %%o1, %%g0; addxc %%g0, %%g0, %%o2" INTEGER, r = (U64)(((__uint128_t)a + b + (a < b)) >> 64)) \
  X(umulxhi, "", III, r = (U64)((__uint128_t)a * b >> 64)) \
  X(xmulx, "", III, r = carryless(a, b, 0)) \
  X(xmulxhi, "", III, r = carryless(a, b, 1)) \
  X(lzcnt, "", " %%o1, %%o2" INTEGER, r = b == 0 ? 64 : __builtin_clzll(b)) \
  X(cmask8, "", MASKED, LANES(u, 1, 4, 8, 15 - i - 8 * y)) \
  X(cmask16, "", MASKED, LANES(u, 1, 8, 4, 0xef - 0x22 * i - 0x88 * y)) \
  X(cmask32, "", MASKED, LANES(u, 1, 16, 2, 0xcdef - 0x4444 * i - 0x8888 * y)) \
  X(movdtox, "", " %%f2, %%o2" INTEGER, r = b) \
  X(movstouw, "", " %%f3, %%o2" INTEGER, r = (uint32_t)b) \
  X(movstosw, "", " %%f3, %%o2" INTEGER, r = (int32_t)b) \
  X(movxtod, "", " %%o1, %%f4" WIDE, r = b) \
  X(movwtos, "", " %%o1, %%f5" SINGLE, r = (uint32_t)b) \
  X(fsll16, "", DDD, EACH(u, 16, x << y % 16)) \
  X(fsrl32, "", DDD, EACH(u, 32, x >> y % 32)) \
  X(fsra16, "", DDD, EACH(n, 16, x >> (y & 15))) \
  X(fslas32, "", DDD, EACH(n, 32, clip(x * (1LL << (y & 31)), INT32_MIN, INT32_MAX))) \
  X(pdistn, "", DDI, r = distance(a, b)) \
  X(fmean16, "", DDD, EACH(n, 16, (x + y + 1) >> 1)) \
  X(fchksm16, "", DDD, EACH(u, 16, x + y + (x + y > 65535))) \
  X(fpadd64, "", DDD, r = a + b) \
  X(fpsub64, "", DDD, r = a - b) \
  X(fpadds16, "", DDD, EACH(n, 16, clip(x + y, -32768, 32767))) \
  X(fpsubs32s, "", SSS, LANES(n, 32, 32, 1, clip(x - y, INT32_MIN, INT32_MAX))) \
  X(fucmple8, "", DDI, MASK(u, 8, x <= y)) \
  X(fucmpeq8, "", DDI, MASK(u, 8, x == y)) \
  X(fucmpne8, "", DDI, MASK(u, 8, x != y)) \
  X(fpcmpgt8, "", DDI, MASK(n, 8, x > y)) \
  X(fpcmpugt16, "", DDI, MASK(u, 16, x > y)) \
  X(fpcmpule32, "", DDI, MASK(u, 32, x <= y)) \
  X(fpadd8, "", DDD, EACH(u, 8, x + y)) \
  X(fpsub8, "", DDD, EACH(u, 8, x - y)) \
  X(fpadds8, "", DDD, EACH(n, 8, clip(x + y, -128, 127))) \
  X(fpsubs8, "", DDD, EACH(n, 8, clip(x - y, -128, 127))) \
  X(fpaddus8, "", DDD, EACH(u, 8, least(x + y, 255))) \
  X(fpaddus16, "", DDD, EACH(u, 16, least(x + y, 65535))) \
  X(fpsubus8, "", DDD, EACH(u, 8, most(x - y, 0))) \
  X(fpsubus16, "", DDD, EACH(u, 16, most(x - y, 0))) \
  X(fpmin8, "", DDD, EACH(n, 8, least(x, y))) \
  X(fpmax32, "", DDD, EACH(n, 32, most(x, y))) \
  X(fpminu32, "", DDD, EACH(u, 32, least(x, y))) \
  X(fpmaxu16, "", DDD, EACH(u, 16, most(x, y))) \
  X(cwbl, "mov 1, %%o2\n", " %%o0, %%o1, 1f; clr %%o2; 1:" INTEGER, r = (int32_t)a < (int32_t)b) \
  X(cxbgu, "mov 1, %%o2; srax %%o0, 59, %%o0\n", " %%o0, -3, 1f; clr %%o2; 1:" INTEGER, r = (U64)((S64)a >> 59) > (U64)-3) \
  X(fnaddd, DOUBLES, DDD, r = bitsOf(-(DA + DB))) \
  X(fnmuls, SINGLES, SSS, r = singleBitsOf(-(FA * FB))) \
  X(fhadds, SINGLES, SSS, r = singleBitsOf((FA + FB) / 2)) \
  X(fhsubd, DOUBLES, DDD, r = bitsOf((DA - DB) / 2)) \
  X(fnhaddd, DOUBLES, DDD, r = bitsOf(-((DA + DB) / 2))) \
  X(fnsmuld, SINGLES, SSD, r = bitsOf(-((double)FA * FB)))
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): string literals are joined
#define DEFINE(name, before, after, model) \
  static void name(struct State* s) { BODY(before #name after, model); }
// NOLINTEND(bugprone-macro-parentheses)
INSTRUCTIONS(DEFINE)

// Random bytes, many of them extreme.
static U64 nextOperand(U64* seed) {
  U64 value = 0;
  for (int i = 0; i < 8; ++i) {
    *seed = (*seed * 6364136223846793005U) + 1;
    const unsigned char choices[] = {0, 0, 0xff, 0x80, 0x7f, *seed >> 40, *seed >> 40, *seed >> 40};
    value = value << 8 | choices[*seed >> 61];
  }
  return value;
}

// With arguments, only the instructions that they name.
int main(int argc, char** argv) {
#define LIST(name, before, after, model) {#name, name},
  static const struct {
    const char* name;
    void (*run)(struct State*);
  } kInstructions[] = {INSTRUCTIONS(LIST)};
  for (size_t i = 0; i < sizeof kInstructions / sizeof *kInstructions; ++i) {
    int isChosen = argc == 1;
    for (int word = 1; word < argc; ++word) {
      isChosen |= strcmp(argv[word], kInstructions[i].name) == 0;
    }
    U64 seed = 1;
    U64 digest = 0;
    for (int round = 0; isChosen && round < 200; ++round) {
      struct State state;
      state.a = nextOperand(&seed);
      state.b = nextOperand(&seed);
      state.gsr = nextOperand(&seed) & 0xffffffff0000007f;
      state.r = nextOperand(&seed);
      kInstructions[i].run(&state);
      digest = (digest ^ digest >> 29 ^ state.r) * 1099511628211U;
    }
    if (isChosen) {
      printf("%s %016llx\n", kInstructions[i].name, (unsigned long long)digest);
    }
  }
  return 0;
}
