#pragma once

#include <array>
#include <bit>
#include <cstddef>

namespace chaperone::stackghost {

// Speck64/128 and Speck128/128, from R. Beaulieu et al., "The SIMON and SPECK Families of
// Lightweight Block Ciphers". A block is two words, as a frame pointer and a return address are.
template <class Word>
class Speck {
 public:
  using Key = std::array<Word, 16 / sizeof(Word)>;  // least significant word first

  struct Block {
    Word x;
    Word y;
  };

  Speck() = default;

  explicit Speck(Key key) {
    for (std::size_t i = 0; i < kRounds; ++i) {
      roundKeys_[i] = key[0];
      Word& other = key[1 + (i % (key.size() - 1))];
      const Block mixed = round({other, key[0]}, static_cast<Word>(i));
      other = mixed.x;
      key[0] = mixed.y;
    }
  }

  [[nodiscard]] Block encrypt(Block block) const {
    for (const Word key : roundKeys_) {
      block = round(block, key);
    }
    return block;
  }

  [[nodiscard]] Block decrypt(Block block) const {
    for (std::size_t i = kRounds; i-- > 0;) {
      block.y = std::rotr<Word>(block.y ^ block.x, 3);
      block.x = std::rotl<Word>((block.x ^ roundKeys_[i]) - block.y, 8);
    }
    return block;
  }

 private:
  static constexpr std::size_t kRounds = sizeof(Word) == 4 ? 27 : 32;

  static Block round(Block block, Word key) {
    const Word x = (std::rotr(block.x, 8) + block.y) ^ key;
    return {x, static_cast<Word>(std::rotl(block.y, 3) ^ x)};
  }

  std::array<Word, kRounds> roundKeys_{};
};

}  // namespace chaperone::stackghost
