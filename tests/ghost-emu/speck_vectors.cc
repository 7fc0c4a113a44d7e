// Prints the ciphertexts of the test vectors in appendix C of the Speck paper, and decrypts them.

#include "ghost-emu/stackghost/speck.h"

#include <cstdint>
#include <cstdio>

namespace {

template <class Word>
void show(typename chaperone::stackghost::Speck<Word>::Key key, Word x, Word y) {
  const chaperone::stackghost::Speck<Word> cipher(key);
  const auto sealed = cipher.encrypt({x, y});
  const auto opened = cipher.decrypt(sealed);
  std::printf("%llx %llx %s\n", static_cast<unsigned long long>(sealed.x),
              static_cast<unsigned long long>(sealed.y),
              opened.x == x && opened.y == y ? "decrypts" : "differs");
}

}  // namespace

int main() {
  show<std::uint32_t>({0x03020100, 0x0b0a0908, 0x13121110, 0x1b1a1918}, 0x3b726574, 0x7475432d);
  show<std::uint64_t>({0x0706050403020100, 0x0f0e0d0c0b0a0908}, 0x6c61766975716520,
                      0x7469206564616d20);
}
