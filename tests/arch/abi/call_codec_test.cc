#include "arch/linux/abi/call_codec.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/audit.h>
#include <linux/net.h>

#include <algorithm>
#include <optional>
#include <random>
#include <stdexcept>

namespace chaperone {
namespace {

using ::testing::ElementsAre;

TEST(CallCodec, FindsEveryRowAndNothingElse) {
  EXPECT_EQ(findAbi(0x1234), nullptr);
  for (const AbiTable& abi : abiTables()) {
    EXPECT_EQ(findAbi(abi.auditArch), &abi);
    for (const AbiCall& row : abi.calls) {
      const std::uint64_t junk = ~std::uint64_t{row.selectorMask};
      EXPECT_EQ(findAbiCall(abi, row.number, junk | row.selector), &row) << row.name;
    }
    for (int number = -2; number < 2000; ++number) {
      if (std::ranges::count(abi.calls, number, &AbiCall::number) == 0) {
        EXPECT_EQ(findAbiCall(abi, number, 0), nullptr) << number;
      }
    }
  }
}

TEST(CallCodec, WhatWasDecodedEncodesAgainAndLeavesTheRestAlone) {
  std::mt19937_64 random(1);
  for (const AbiTable& abi : abiTables()) {
    for (const AbiCall& row : abi.calls) {
      CallWords source{};
      CallWords words{};
      std::ranges::generate(source, std::ref(random));
      std::ranges::generate(words, std::ref(random));
      const ArgValues wanted = decodeCall(abi, &row, row.number, source).args;
      ArgValues expected = decodeCall(abi, &row, row.number, words).args;
      for (std::size_t index = 0; index < callInfo(row.id).args.size(); ++index) {
        expected.at(index) = wanted.at(index);
        EXPECT_TRUE(encodeArgument(abi, row, index, wanted.at(index), words)) << row.name;
        EXPECT_EQ(decodeCall(abi, &row, row.number, words).args, expected) << row.name;
      }
    }
  }
}

class I386CodecTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (abi_ == nullptr) {
      GTEST_SKIP() << "this machine has no i386 ABI";
    }
  }

  [[nodiscard]] const AbiTable& abi() const { return *abi_; }

  [[nodiscard]] const AbiCall& row(std::string_view name) const {
    const auto found = std::ranges::find(abi_->calls, name, &AbiCall::name);
    if (found == abi_->calls.end()) {
      throw std::invalid_argument("no row " + std::string(name));
    }
    return *found;
  }

  [[nodiscard]] ArgValues decode(std::string_view name, const CallWords& words) const {
    return decodeCall(abi(), &row(name), row(name).number, words).args;
  }

  // Nothing if the value is refused.
  [[nodiscard]] std::optional<CallWords> encode(std::string_view name, std::size_t index,
                                                std::int64_t value) const {
    CallWords words{};
    if (encodeArgument(abi(), row(name), index, value, words)) {
      return words;
    }
    EXPECT_EQ(words, CallWords{});
    return std::nullopt;
  }

 private:
  const AbiTable* abi_ = findAbi(AUDIT_ARCH_I386);
};

TEST_F(I386CodecTest, IgnoresTheUpperHalvesOfRegisters) {
  EXPECT_THAT(decode("kill", {0x12345678ffffffff, 0xffffffff00000009, 3}),
              ElementsAre(-1, 9, 0, 0, 0, 0));
  EXPECT_EQ(decode("chdir", {0x12345678f0000000})[0], 0xf0000000);
  const RawCall unknown = decodeCall(abi(), nullptr, 999, {0x100000001, 2, 3, 4, 5, 6});
  EXPECT_EQ(unknown.id, Sys::unknown);
  EXPECT_EQ(unknown.number, 999);
  EXPECT_EQ(unknown.wordSize, 4);
  EXPECT_THAT(unknown.args, ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(I386CodecTest, SixteenBitIds) {
  EXPECT_EQ(decode("setuid", {0x10000})[0], 0);
  EXPECT_EQ(decode("setuid", {0xffff}), decode("setuid32", {0xffffffff}));
  EXPECT_EQ(encode("setuid", 0, -1), CallWords{0xffff});
  EXPECT_EQ(encode("setuid32", 0, -1), CallWords{0xffffffff});
  EXPECT_EQ(encode("setuid", 0, 0xffff), std::nullopt);
  EXPECT_EQ(encode("setuid", 0, 0x10000), std::nullopt);
  EXPECT_EQ(encode("setuid32", 0, -(1LL << 32)), std::nullopt);
}

TEST_F(I386CodecTest, WideValues) {
  EXPECT_EQ(decode("mmap2", {0, 0, 0, 0, 0, 0x80000001})[5], 0x80000001000);
  EXPECT_EQ(encode("mmap2", 5, 0x3000), (CallWords{0, 0, 0, 0, 0, 3}));
  EXPECT_EQ(encode("mmap2", 5, 0x3001), std::nullopt);
  EXPECT_EQ(decode("pread64", {0, 0, 0, 0xaa80000000, 0xbb00000001})[3], 0x180000000);
  EXPECT_EQ(encode("pread64", 3, 0x100000002), (CallWords{0, 0, 0, 2, 1}));
  EXPECT_EQ(decode("lseek", {0, 0xffffffff})[1], -1);
  EXPECT_EQ(encode("lseek", 1, 0x80000000), std::nullopt);
  EXPECT_EQ(encode("chdir", 0, 1LL << 32), std::nullopt);
  EXPECT_EQ(encode("chdir", 1, 0), std::nullopt);
}

TEST_F(I386CodecTest, MultiplexedCallsAndConstantSlots) {
  constexpr int kSocketcall = 102;
  EXPECT_EQ(findAbiCall(abi(), kSocketcall, 99), nullptr);
  const AbiCall* send = findAbiCall(abi(), kSocketcall, SYS_SEND);
  ASSERT_NE(send, nullptr);
  CallWords words{SYS_SEND, 0x1000, 0, 0, 0, 0, 3, 0x2000, 5, 0, 77, 77};
  const RawCall call = decodeCall(abi(), send, kSocketcall, words);
  EXPECT_EQ(call.id, Sys::sendto);
  EXPECT_THAT(call.args, ElementsAre(3, 0x2000, 5, 0, 0, 0));
  EXPECT_TRUE(encodeArgument(abi(), *send, 4, 0, words));
  EXPECT_FALSE(encodeArgument(abi(), *send, 4, 0x3000, words));
}

TEST_F(I386CodecTest, DirectCallsHaveTheWidestTypes) {
  for (const char* name : {"mmap2", "stat64", "chown32", "getuid32", "truncate64"}) {
    EXPECT_EQ(findDirectCall(abi(), row(name).id), &row(name)) << name;
  }
  EXPECT_EQ(findDirectCall(abi(), Sys::connect)->number, 362);
  EXPECT_EQ(findDirectCall(abi(), Sys::accept), nullptr);
  EXPECT_EQ(findDirectCall(abi(), Sys::unknown), nullptr);
}

}  // namespace
}  // namespace chaperone
