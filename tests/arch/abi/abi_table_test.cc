#include "arch/linux/abi/abi_table.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/audit.h>
#include <linux/ipc.h>
#include <linux/net.h>
#include <seccomp.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

namespace chaperone {
namespace {

using ::testing::ElementsAre;

constexpr int kSocketcall = 102;
constexpr int kIpc = 117;
constexpr int kBlock = kMaxArgs;

bool hasI386() { return abiTables()[0].auditArch == AUDIT_ARCH_X86_64; }

const AbiTable& i386Table() { return abiTables()[1]; }

const AbiCall* findRow(const AbiTable& abi, int number, std::uint32_t selector = 0) {
  const auto row = std::ranges::find_if(abi.calls, [&](const AbiCall& call) {
    return call.number == number && (selector & call.selectorMask) == call.selector;
  });
  return row == abi.calls.end() ? nullptr : &*row;
}

const AbiCall& i386Row(int number, std::uint32_t selector = 0) {
  const AbiCall* row = findRow(i386Table(), number, selector);
  if (row == nullptr) {
    throw std::out_of_range("i386 has no such row");
  }
  return *row;
}

std::vector<int> wordsOf(const AbiCall& row) {
  std::vector<int> words;
  for (const ArgSlot& slot : std::span(row.slots).first(callInfo(row.id).args.size())) {
    words.push_back(slot.word);
    if (slot.highWord != kNoArg) {
      words.push_back(slot.highWord);
    }
  }
  return words;
}

class X86AbiTable : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!hasI386()) {
      GTEST_SKIP() << "this machine has no i386 ABI";
    }
  }
};

TEST(AbiTable, ListsTheNativeAbiFirst) {
  EXPECT_EQ(abiTables()[0].auditArch, seccomp_arch_native());
  EXPECT_EQ(abiTables()[0].wordSize, sizeof(void*));
}

TEST_F(X86AbiTable, HasI386AndRefusesX32) {
  ASSERT_EQ(abiTables().size(), 2U);
  EXPECT_EQ(abiTables()[0].refusedBits, 1U << 30);
  EXPECT_EQ(i386Table().auditArch, std::uint32_t{AUDIT_ARCH_I386});
  EXPECT_EQ(i386Table().wordSize, 4);
}

TEST(AbiTable, AgreesWithLibseccompOnEveryNumberThatItKnows) {
  for (const AbiTable& abi : abiTables()) {
    int compared = 0;
    for (int number = 0; number <= abi.calls.back().number; ++number) {
      const std::unique_ptr<char, decltype(&std::free)> name(
          seccomp_syscall_resolve_num_arch(abi.auditArch, number), &std::free);
      if (name == nullptr ||
          (abi.auditArch == AUDIT_ARCH_I386 && (number == kSocketcall || number == kIpc))) {
        continue;
      }
      const AbiCall* row = findRow(abi, number);
      ASSERT_NE(row, nullptr) << abi.name << " lacks " << name.get();
      EXPECT_STREQ(row->name, name.get()) << abi.name << " " << number;
      ++compared;
    }
    EXPECT_GT(compared, hasI386() ? 350 : 300) << abi.name;
  }
}

TEST_F(X86AbiTable, RecentCallsHaveOneNumberEverywhere) {
  constexpr int kFirstSharedNumber = 424;
  for (int number = kFirstSharedNumber; number <= abiTables()[0].calls.back().number; ++number) {
    const AbiCall* native = findRow(abiTables()[0], number);
    ASSERT_NE(native, nullptr) << number;
    EXPECT_EQ(i386Row(number).id, native->id);
  }
}

TEST(AbiTable, EveryCallHasANumberAndEveryNameIsFound) {
  std::set<Sys> numbered;
  for (const AbiTable& abi : abiTables()) {
    EXPECT_TRUE(std::ranges::is_sorted(abi.calls, {}, &AbiCall::number));
    for (const AbiCall& row : abi.calls) {
      EXPECT_EQ(findCall(row.name), row.id) << row.name;
      numbered.insert(row.id);
    }
  }
  // Between them, x86's two ABIs have every call.
  for (const CallInfo& call : callTable()) {
    EXPECT_TRUE(numbered.contains(call.id) ? call.id != Sys::unknown
                                           : call.id == Sys::unknown || !hasI386())
        << call.name;
  }
}

TEST(AbiTable, WordsAndFieldsStayInBounds) {
  for (const AbiTable& abi : abiTables()) {
    for (const AbiCall& row : abi.calls) {
      SCOPED_TRACE(row.name);
      EXPECT_EQ(row.blockRegister != kNoArg, row.blockWords != 0);
      for (const int word : wordsOf(row)) {
        EXPECT_LT(word, kBlock + row.blockWords);
      }
      for (std::size_t index = 0; index < kMaxArgs; ++index) {
        const StructLayout* layout = abi.layouts[row.layouts][index];
        if (layout == nullptr) {
          continue;
        }
        ASSERT_LT(index, callInfo(row.id).args.size());
        for (const FieldLayout& field : layout->fields) {
          EXPECT_LE(field.offset + field.size, layout->size);
          EXPECT_LE(field.nativeOffset + field.nativeSize, callInfo(row.id).args[index].size);
          EXPECT_LE(field.size, field.nativeSize);
        }
      }
    }
  }
}

TEST_F(X86AbiTable, SocketcallReachesEveryNativeHandler) {
  for (std::uint32_t selector = SYS_SOCKET; selector <= SYS_SENDMMSG; ++selector) {
    EXPECT_EQ(i386Row(kSocketcall, selector).blockRegister, 1);
  }
  EXPECT_EQ(i386Row(kSocketcall, SYS_BIND).id, Sys::bind);
  EXPECT_EQ(i386Row(kSocketcall, SYS_CONNECT).id, Sys::connect);
  EXPECT_EQ(i386Row(kSocketcall, SYS_SENDMSG).id, Sys::sendmsg);
  EXPECT_EQ(i386Row(kSocketcall, SYS_SENDMMSG).id, Sys::sendmmsg);
  const AbiCall& send = i386Row(kSocketcall, SYS_SEND);
  EXPECT_EQ(send.id, Sys::sendto);
  EXPECT_EQ(send.blockWords, 4);
  EXPECT_THAT(wordsOf(send), ElementsAre(6, 7, 8, 9, kNoArg, kNoArg));
  EXPECT_EQ(findRow(i386Table(), kSocketcall, SYS_SENDMMSG + 1), nullptr);
}

TEST_F(X86AbiTable, AVersionDoesNotHideAnIpcCall) {
  for (const int selector : {SEMOP, SEMGET, SEMCTL, SEMTIMEDOP, MSGSND, MSGRCV, MSGGET, MSGCTL,
                             SHMAT, SHMDT, SHMGET, SHMCTL}) {
    const auto plain = static_cast<std::uint32_t>(selector);
    EXPECT_EQ(i386Row(kIpc, IPCCALL(0x1234U, plain)).id, i386Row(kIpc, plain).id);
  }
  EXPECT_THAT(wordsOf(i386Row(kIpc, MSGRCV)), ElementsAre(1, kBlock, 2, kBlock + 1, 3));
  EXPECT_THAT(wordsOf(i386Row(kIpc, IPCCALL(1, MSGRCV))), ElementsAre(1, 4, 2, 5, 3));
  EXPECT_THAT(wordsOf(i386Row(kIpc, SEMCTL)), ElementsAre(1, 2, 3, kBlock));
}

TEST_F(X86AbiTable, I386SplitsAndReordersArguments) {
  EXPECT_THAT(wordsOf(i386Row(120)), ElementsAre(0, 1, 2, 4, 3));     // clone
  EXPECT_THAT(wordsOf(i386Row(140)), ElementsAre(0, 2, 1, 3, 4));     // _llseek
  EXPECT_THAT(wordsOf(i386Row(180)), ElementsAre(0, 1, 2, 3, 4));     // pread64
  EXPECT_THAT(wordsOf(i386Row(268)), ElementsAre(0, 2));              // statfs64
  EXPECT_THAT(wordsOf(i386Row(339)), ElementsAre(0, 1, 2, 3, 4, 5));  // fanotify_mark
  EXPECT_EQ(i386Row(192).slots[5].shift, 12);                         // mmap2
  EXPECT_TRUE(i386Row(92).slots[1].oneWord);                          // truncate
  EXPECT_TRUE(i386Row(182).slots[1].id16);                            // chown
  EXPECT_FALSE(i386Row(212).slots[1].id16);                           // chown32
}

TEST_F(X86AbiTable, I386PicksTheLayoutByNumber) {
  const auto layoutsOf = [](int number) {
    return abiTables().back().layouts[i386Row(number).layouts];
  };
  EXPECT_EQ(layoutsOf(106)[1]->size, 64);  // stat
  EXPECT_EQ(layoutsOf(195)[1]->size, 96);  // stat64
  EXPECT_EQ(layoutsOf(265)[1]->size, 8);   // clock_gettime
  EXPECT_EQ(layoutsOf(403)[1]->size, 16);  // clock_gettime64
  EXPECT_EQ(layoutsOf(340)[2], nullptr);   // prlimit64
}

}  // namespace
}  // namespace chaperone
