// Runs inside the program, and records a call in the ring. No signal handler ever runs on top of
// it: at any stop, the monitor first takes the thread out of here (leaveStub() in call_sites.cc).

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/reg.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "arch/linux/abi/stub_layout.h"

namespace chaperone::stub {
namespace {

constexpr std::int64_t kLastError = -4095;

Ring& ring() { return *reinterpret_cast<Ring*>(kRingAddress); }
const Plans& plans() { return *reinterpret_cast<const Plans*>(kPlansAddress); }

std::uint64_t word(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

// The filter lets these through, by their address.
std::int64_t ownCall(std::int64_t number, std::uint64_t first, std::uint64_t second,
                     std::uint64_t third = 0, std::uint64_t fourth = 0) {
  asm volatile("mov %4, %%r10; syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(fourth)
               : "rcx", "r10", "r11", "memory", "cc");
  return number;
}

// Not by the vDSO, which a program may lack or have forbidden itself.
std::int64_t now() {
  timespec time{};
  ownCall(SYS_clock_gettime, CLOCK_MONOTONIC, word(&time));
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

// rt_sigprocmask(2) reads its set before it looks at the operation, and there is none with this
// number. That takes a fifth of the time of process_vm_readv(2).
bool isReadable(std::uint64_t from, std::size_t size) {
  constexpr std::uint64_t kNoOperation = INT32_MAX;
  for (std::uint64_t page = from / kPage * kPage; page - from / kPage * kPage < from % kPage + size;
       page += kPage) {
    if (page == 0 ||
        ownCall(SYS_rt_sigprocmask, kNoOperation, page, 0, sizeof(std::uint64_t)) != -EINVAL) {
      return false;
    }
  }
  return true;
}

// Should it fault after all, the monitor takes the thread out, and the program gets no signal.
void copy(void* into, std::uint64_t from, std::size_t size) {
  asm volatile("rep movsb" : "+D"(into), "+S"(from), "+c"(size) : : "memory");
}

bool startsWith(const char* text, const char* start) {
  for (; *start != '\0'; ++start, ++text) {
    if (*text != *start) {
      return false;
    }
  }
  return true;
}

bool isLogName(const char* name, std::size_t size) {
  for (std::size_t i = 0; i <= size; ++i) {
    if (name[i] != ring().logName[i]) {
      return false;
    }
  }
  return true;
}

// A socket or a deleted file needs more than its name, and a terminal may be showing the log.
bool saysAll(const char* name, std::size_t size) {
  const bool isFile = name[0] == '/' && name[size - 1] != ')' && !startsWith(name, "/dev/tty") &&
                      !startsWith(name, "/dev/pts/");
  return (isFile || startsWith(name, "pipe:") || startsWith(name, "anon_inode:")) &&
         !isLogName(name, size);
}

// Only a walk can tell where ".." leads.
bool climbs(const char* path) {
  for (const char* at = path; *at != '\0'; ++at) {
    if ((at == path || at[-1] == '/') && startsWith(at, "..") && (at[2] == '/' || at[2] == '\0')) {
      return true;
    }
  }
  return false;
}

// Adds facts to a record. Each step is false if the call must stop instead.
class Writer {
 public:
  Writer(RecordHead& record, std::uint32_t size) : record_(&record), size_(size) {}

  [[nodiscard]] std::uint32_t size() const { return size_; }

  bool take(const Capture& capture) {
    const std::uint64_t value = record_->args[capture.arg];
    if (capture.needsSuccess && record_->result < 0 && record_->result >= kLastError) {
      return true;
    }
    switch (capture.take) {
      case Take::Nothing:
        return true;
      case Take::Descriptor:
        return static_cast<int>(value) < 0 || addName(static_cast<int>(value));
      case Take::Result:
        return addName(static_cast<int>(record_->result));
      case Take::Path:
        return addPath(capture, value);
      case Take::Text:
        return addText(value);
      case Take::Fixed:
        return addMemory(capture, capture.size);
      case Take::Counted:
        return addMemory(capture, countedSize(capture));
      case Take::Filled:
        return addMemory(capture, std::min<std::uint64_t>(countedSize(capture), record_->result));
    }
    return false;
  }

 private:
  [[nodiscard]] std::uint64_t argument(std::int8_t index) const {
    return record_->args[static_cast<std::uint8_t>(index)];
  }
  [[nodiscard]] std::uint64_t countedSize(const Capture& capture) const {
    return std::min<std::uint64_t>(capture.size, argument(capture.other));
  }
  [[nodiscard]] char* end() const { return reinterpret_cast<char*>(record_) + size_; }
  [[nodiscard]] char* room() const { return end() + sizeof(FactHead); }

  bool keep(bool isName, std::uint64_t key, std::size_t size) {
    *reinterpret_cast<FactHead*>(end()) = {isName ? 1U : 0U, static_cast<std::uint32_t>(size), key};
    size_ += sizeof(FactHead) + padded(size);
    return true;
  }

  // What a call has just filled in is there.
  bool addMemory(const Capture& capture, std::size_t size) {
    const std::uint64_t from = record_->args[capture.arg];
    if (from == 0 || size == 0) {
      return true;
    }
    if (size > kMostData || !(capture.needsSuccess || isReadable(from, size))) {
      return false;
    }
    copy(room(), from, size);
    return keep(false, from, size);
  }

  bool addText(std::uint64_t from) {
    char* text = room();
    for (std::size_t size = 0; size < kLongestName; ++size) {
      if ((size == 0 || (from + size) % kPage == 0) && !isReadable(from + size, 1)) {
        return false;
      }
      text[size] = *reinterpret_cast<const volatile char*>(from + size);
      if (text[size] == '\0') {
        return keep(false, from, size + 1);
      }
    }
    return false;
  }

  bool addPath(const Capture& capture, std::uint64_t from) {
    const int directory = capture.other < 0 ? AT_FDCWD : static_cast<int>(argument(capture.other));
    if (from == 0) {
      return directory >= 0;
    }
    const char* path = room();
    if (!addText(from) || climbs(path)) {
      return false;
    }
    if (path[0] == '\0' &&
        (capture.flagsArg < 0 || (argument(capture.flagsArg) & capture.size) == 0)) {
      return false;
    }
    return path[0] == '/' || directory >= 0 || (directory == AT_FDCWD && addName(AT_FDCWD));
  }

  bool addName(int fd) {
    std::array<char, 64> link;
    __builtin_memcpy(link.data(), ring().proc.data(), sizeof ring().proc);
    char* rest = &link[ring().procLength % sizeof ring().proc];
    __builtin_memcpy(rest, fd == AT_FDCWD ? "cwd" : "fd/", 4);
    if (fd != AT_FDCWD) {
      char* digit = rest + 4;
      for (int more = fd / 10; more > 0; more /= 10) {
        ++digit;
      }
      *digit = '\0';
      for (int left = fd; digit > rest + 3; left /= 10) {
        *--digit = static_cast<char>('0' + (left % 10));
      }
    }
    const auto size = static_cast<std::size_t>(
        ownCall(SYS_readlink, word(link.data()), word(room()), kLongestName));
    if (size == 0 || size >= kLongestName) {
      return false;
    }
    room()[size] = '\0';
    return saysAll(room(), size) && keep(true, static_cast<std::uint64_t>(fd), size);
  }

  RecordHead* record_;
  std::uint32_t size_;
};

RecordHead& currentRecord() {
  return *reinterpret_cast<RecordHead*>(&ring().records[ring().begun % kCapacity]);
}

const Plan* currentPlan() { return plans().find(ring().registers[RAX], ring().registers[RSI]); }

// The monitor closes the ring and then looks at it; we write to it and then look if it is open. So
// it either sees our call or we stop.
bool isStillOpen() { return __atomic_load_n(&ring().isOpen, __ATOMIC_SEQ_CST) != 0; }

}  // namespace

// False if the call is to be made by the program's own instruction, and stop.
extern "C" [[gnu::used]] bool beginRecord() {
  Ring& shared = ring();
  const Plan* plan = currentPlan();
  if (plan == nullptr) {
    return false;
  }
  __atomic_store_n(&shared.isBusy, 1, __ATOMIC_SEQ_CST);
  shared.begun = shared.head;
  if (!isStillOpen() ||
      shared.begun - __atomic_load_n(&shared.tail, __ATOMIC_ACQUIRE) > kCapacity - kLargestRecord) {
    return false;
  }
  RecordHead& record = currentRecord();
  const auto& saved = shared.registers;
  record.number = saved[RAX];
  record.args = {saved[RDI], saved[RSI], saved[RDX], saved[R10], saved[R8], saved[R9]};
  Writer writer(record, sizeof record);
  for (const Capture& capture : plan->before) {
    if (!writer.take(capture)) {
      return false;
    }
  }
  record.entrySize = writer.size();
  record.start = now();
  __atomic_store_n(reinterpret_cast<std::uint32_t*>(&shared.stage),
                   static_cast<std::uint32_t>(Stage::Calling), __ATOMIC_RELEASE);
  return true;
}

// False if the monitor must look at the thread before it goes on.
extern "C" [[gnu::used]] bool finishRecord() {
  Ring& shared = ring();
  RecordHead& record = currentRecord();
  record.end = now();
  record.result = shared.result;
  Writer writer(record, record.entrySize);
  for (const Capture& capture : currentPlan()->after) {
    if (!writer.take(capture)) {
      return false;
    }
  }
  record.size = writer.size();
  __atomic_store_n(&shared.head, shared.begun + record.size, __ATOMIC_SEQ_CST);
  return isStillOpen();
}

namespace {

// Never called: only a function can hand constants to the assembler. A trampoline comes to `entry`
// with the address of the call instruction in r11. That instruction would destroy r11 and rcx, and
// all else is kept, the flags and the program's stack included. Until the ring is known to be
// open, other threads may be here too.
[[gnu::used]] void defineEntry() {
  asm(R"(
    .pushsection .landmarks, "ax"
    .globl landmarks
    landmarks:
      .long .Lentry - landmarks, .LonOwnStack - landmarks, .Lsaved - landmarks
      .long .LafterCall - landmarks, .Lstaged - landmarks

    .set .Lring, landmarks + %c[ring]
    .macro save register, slot
      mov %%\register, .Lring + %c[registers] + 8 * \slot(%%rip)
    .endm
    .macro load slot, register
      mov .Lring + %c[registers] + 8 * \slot(%%rip), %%\register
    .endm
    .macro load_arguments
      load 14, rdi; load 13, rsi; load 12, rdx; load 7, r10; load 9, r8; load 8, r9
    .endm

    .Lclosed:
      jmp *%%r11
    .Lentry:
      mov landmarks + %c[ownPage](%%rip), %%ecx
      jrcxz .Lclosed
      mov .Lring + %c[isOpen](%%rip), %%ecx
      jrcxz .Lclosed
      save r15, 0; save r14, 1; save r13, 2; save r12, 3; save rbp, 4; save rbx, 5
      save r10, 7; save r9, 8; save r8, 9; save rax, 10; save rdx, 12; save rsi, 13; save rdi, 14
      save r11, 16; save rsp, 19
      movl $%c[preparing], .Lring + %c[stage](%%rip)
      lea .Lring + %c[stackTop](%%rip), %%rsp
    .LonOwnStack:
      pushfq
      pop %%rcx
      save rcx, 18
    .Lsaved:
      pushq $0x202
      popfq
      call beginRecord
      test %%al, %%al
      load 10, rax
      load 16, rcx
      jz .Lleave
      load_arguments
      syscall
    .LafterCall:
      mov %%rax, .Lring + %c[result](%%rip)
      movl $%c[returned], .Lring + %c[stage](%%rip)
    .Lstaged:
      call finishRecord
      test %%al, %%al
      jnz .Ldone
      mov $%c[prctl], %%eax
      mov $%c[setSeccomp], %%edi
      xor %%esi, %%esi
      syscall
    .Ldone:
      mov .Lring + %c[result](%%rip), %%rax
      load 16, rcx
      add $2, %%rcx
    .Lleave:
      load_arguments
      load 18, r11
      push %%r11
      movl $0, .Lring + %c[isBusy](%%rip)
      popfq
      load 19, rsp
      jmp *%%rcx
    .popsection
  )" ::[ring] "i"(kRingAddress - kCodeAddress),
      [ownPage] "i"(kOwnPageAddress - kCodeAddress), [isOpen] "i"(offsetof(Ring, isOpen)),
      [isBusy] "i"(offsetof(Ring, isBusy)), [stage] "i"(offsetof(Ring, stage)),
      [result] "i"(offsetof(Ring, result)), [registers] "i"(offsetof(Ring, registers)),
      [stackTop] "i"(offsetof(Ring, stack) + sizeof(Ring::stack)),
      [preparing] "i"(static_cast<int>(Stage::Preparing)),
      [returned] "i"(static_cast<int>(Stage::Returned)),
      // This one always stops, and would do nothing.
      [prctl] "i"(SYS_prctl), [setSeccomp] "i"(PR_SET_SECCOMP));
}

}  // namespace
}  // namespace chaperone::stub
