// `workloads NAME ROUNDS`: what bench/ghost.py times.

#include <math.h>
#include <regex.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The StackGhost paper's worst case: every call spills a window and every return fills one.
__attribute__((noinline)) static void deep(int n) {
  if (--n != 0) {
    deep(n);
  }
}

static uint64_t recursion(int round) {
  deep(10000);
  return round;
}

static uint32_t nextRandom(uint32_t* state) {
  return (*state = *state * 1664525 + 1013904223) >> 8;
}

static uint64_t sieve(int round) {
  static char composite[100000];
  uint64_t primes = round;
  memset(composite, 0, sizeof composite);
  for (size_t i = 2; i < sizeof composite; ++i) {
    if (composite[i] == 0) {
      ++primes;
      for (size_t multiple = 2 * i; multiple < sizeof composite; multiple += i) {
        composite[multiple] = 1;
      }
    }
  }
  return primes;
}

static uint64_t checksum(int round) {
  uint32_t crc = round;
  for (uint32_t i = 0; i < 30000; ++i) {
    crc ^= i & 0xff;
    for (int bit = 0; bit < 8; ++bit) {
      crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }
  }
  return crc;
}

// Like most real ones, unlike the checksum above.
static uint64_t tableCrc(int round) {
  static uint32_t table[256];
  static unsigned char data[1 << 18];
  if (table[1] == 0) {
    for (uint32_t i = 0; i < 256; ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) {
        table[i] = table[i] >> 1 ^ (0xedb88320 & -(table[i] & 1));
      }
    }
    uint32_t state = 1;
    for (size_t i = 0; i < sizeof data; ++i) {
      data[i] = (unsigned char)nextRandom(&state);
    }
  }
  uint32_t crc = round;
  for (size_t i = 0; i < sizeof data; ++i) {
    crc = table[(crc ^ data[i]) & 0xff] ^ crc >> 8;
  }
  return crc;
}

static uint64_t matrices(int round) {
  enum { Size = 48 };
  static double a[Size][Size];
  double trace = 0;
  for (int i = 0; i < Size * Size; ++i) {
    a[i / Size][i % Size] = sin(i + round);
  }
  for (int i = 0; i < Size * Size; ++i) {
    for (int k = 0; k < Size; ++k) {
      trace += a[i / Size][k] * a[k][i % Size];
    }
  }
  return (uint64_t)fabs(trace);
}

static int compareInts(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

static uint64_t sorting(int round) {
  static int numbers[5000];
  uint32_t state = round;
  for (int i = 0; i < 5000; ++i) {
    numbers[i] = (int)nextRandom(&state);
  }
  qsort(numbers, 5000, sizeof(int), compareInts);
  return numbers[2500];
}

static uint64_t text(int round) {
  regex_t pattern;
  uint32_t state = round;
  uint64_t matches = 0;
  regcomp(&pattern, "([0-9]+)\\.[0-9]*7 [a-f]+", REG_EXTENDED);
  for (int i = 0; i < 200; ++i) {
    char line[64];
    snprintf(line, sizeof line, "%.3f %x", nextRandom(&state) / 7.0, nextRandom(&state));
    matches += regexec(&pattern, line, 0, NULL, 0) == 0 && strtod(line, NULL) > 1;
  }
  regfree(&pattern);
  return matches;
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    uint64_t (*run)(int);
  } workloads[] = {{"recursion", recursion}, {"sieve", sieve},     {"checksum", checksum},
                   {"matrices", matrices},   {"sorting", sorting}, {"text", text},
                   {"crc", tableCrc}};
  for (size_t i = 0; argc == 3 && i < sizeof workloads / sizeof *workloads; ++i) {
    if (strcmp(argv[1], workloads[i].name) == 0) {
      uint64_t digest = 0;
      for (int round = atoi(argv[2]); round > 0; --round) {
        digest += workloads[i].run(round);
      }
      printf("%llu\n", (unsigned long long)digest);
      return 0;
    }
  }
  return 2;
}
