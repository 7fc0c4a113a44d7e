// Plain C for which GCC chooses VIS instructions by itself.

#include <stdint.h>
#include <stdio.h>

typedef uint8_t Bytes __attribute__((vector_size(8)));
typedef int16_t Shorts __attribute__((vector_size(8)));
typedef int32_t Ints __attribute__((vector_size(8)));

int main(int argc, char** argv) {
  const uint8_t seed = (uint8_t)(argc + (argv[0] != NULL));
  volatile Bytes bytes = {seed, seed, seed, seed, seed, seed, seed, seed};
  volatile Shorts shorts = {seed, seed, seed, seed};
  volatile Ints ints = {seed, -seed};
  volatile double real = seed;
  bytes += (Bytes){1, 2, 3, 4, 250, 251, 254, 255};
  shorts = (shorts - (Shorts){1, 300, -5, 7}) << (Shorts){1, 2, 3, 4};
  ints = (ints + ints) & (ints > (Ints){0, 0});
  real = -(real * (real + 0.5));
  for (int i = 0; i < 8; ++i) {
    printf("%d %d %d\n", bytes[i], shorts[i / 2], ints[i / 4]);
  }
  printf("%d %lld\n", __builtin_clzll(seed), (long long)real);
  return 0;
}
