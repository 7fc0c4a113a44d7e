// stamps CASE: runs a function that leaves stamps, and prints how many are on the stack afterwards.

#include <alloca.h>

#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#define APART __attribute__((noinline, noipa))

namespace {

// The stamp is kept inverted, so that only the function under test ever holds it.
volatile std::uint64_t inverted = ~0x5ec2e75ec2e75ec2ULL;
volatile std::uint64_t sink;
volatile std::size_t length = 200;
sigjmp_buf landing;

__attribute__((always_inline)) inline void stamp(volatile std::uint64_t* words, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    words[i] = ~inverted;
  }
}

__attribute__((always_inline)) inline void store(std::uint64_t word) { sink = word; }

APART void nothing() { sink = 0; }

template <std::size_t kWords>
APART void variables() {
  volatile std::uint64_t words[kWords];
  stamp(words, kWords);
  nothing();
}

APART void redZone() {
  volatile std::uint64_t words[8];
  stamp(words, 8);
}

APART void overAligned() {
  alignas(256) volatile std::uint64_t words[64];
  stamp(words, 64);
  nothing();
}

// There are more values than registers that survive a call.
template <std::size_t... kEach>
APART void spillAll(std::index_sequence<kEach...> /*each*/) {
  const auto keep = [](auto... words) __attribute__((always_inline)) {
    nothing();
    (store(~words), ...);
  };
  const auto load = [](std::size_t /*each*/) __attribute__((always_inline)) {
    std::uint64_t word = ~inverted;
    asm volatile("" : "+r"(word));
    return word;
  };
  keep(load(kEach)...);
}

void spills() { spillAll(std::make_index_sequence<24>()); }

template <class... Words>
APART void takeMany(Words... /*words*/) {}

APART void arguments() {
  const std::uint64_t word = ~inverted;
  takeMany(0, 0, 0, 0, 0, 0, 0, 0, word, word, word, word, word, word);
  nothing();
}

APART void allocated() {
  for (int round = 0; round < 3; ++round) {
    stamp(static_cast<std::uint64_t*>(alloca(8 * length)), length);
  }
}

APART void variableLength() {
  for (const std::size_t count : {4 * length, +length}) {
    volatile std::uint64_t words[count];
    stamp(words, count);
  }
}

APART void tailCall() {
  {
    volatile std::uint64_t words[100];
    stamp(words, 100);
  }
  nothing();
}

__attribute__((always_inline)) inline void inlined() {
  std::uint64_t words[100];
  stamp(words, 100);
}

// With one caller each, GCC would inline these.
void withVariableLength() {
  std::uint64_t words[length];
  stamp(words, length);
}

void withVolatile() {
  volatile std::uint64_t words[100];
  stamp(words, 100);
}

template <class Leave>
APART void leaveDeep(int depth, Leave leave) {
  volatile std::uint64_t words[500];
  stamp(words, 500);
  depth > 0 ? leaveDeep(depth - 1, leave) : leave();
  nothing();
}

template <class Leave>
APART void catching(Leave leave) {
  try {
    leaveDeep(3, leave);
  } catch (const std::exception&) {
    nothing();
  }
}

template <class Leave>
APART void jumping(Leave leave) {
  if (sigsetjmp(landing, 1) == 0) {
    leaveDeep(3, leave);
  }
}

// It looks at the frame of its caller too, which holds what was inlined.
__attribute__((always_inline)) inline int countBelow(const char* top) {
  constexpr std::size_t kWords = 16384;
  const auto* words = reinterpret_cast<const volatile std::uint64_t*>(top) - kWords;
  int count = 0;
  for (std::size_t i = 0; i < kWords; ++i) {
    count += (words[i] ^ inverted) == ~0ULL ? 1 : 0;
  }
  return count;
}

APART void countAfter(void (*function)()) {
  function();
  sink = countBelow(static_cast<const char*>(__builtin_frame_address(0)));
}

APART void countAfterInlined(const char* top) {
  inlined();
  withVolatile();
  withVariableLength();
  sink = countBelow(top);
}

// What the function leaves in the first register that no call preserves.
__attribute__((always_inline)) inline void stampRegisters() {
#ifdef __x86_64__
  asm volatile("mov %0, %%r10; not %%r10; movq %%r10, %%xmm9" ::"r"(inverted) : "r10", "xmm9");
#else
  asm volatile("mvn x12, %0; fmov d20, x12" ::"r"(inverted) : "x12", "v20");
#endif
}

APART void loadRegister() { stampRegisters(); }

APART void loadRegisterAndCall() {
  stampRegisters();
  nothing();
}

APART void countRegistersAfter(void (*function)()) {
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  function();
#ifdef __x86_64__
  asm volatile("mov %%r10, %0; movq %%xmm9, %1" : "=a"(first), "=d"(second));
#else
  asm volatile("mov %0, x12; fmov %1, d20" : "=r"(first), "=r"(second)::"x12");
#endif
  sink = (first == ~inverted ? 1 : 0) + (second == ~inverted ? 1 : 0);
}

void jump(int /*signal*/) { siglongjmp(landing, 1); }

void raiseOnAlternateStack() {
  static char room[1 << 16];
  const stack_t alternate{.ss_sp = room, .ss_size = sizeof room};
  struct sigaction action{};
  action.sa_handler = jump;
  action.sa_flags = SA_ONSTACK;
  sigaltstack(&alternate, nullptr);
  sigaction(SIGUSR2, &action, nullptr);
  std::ignore = std::raise(SIGUSR2);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): `catching` calls what throws.
int main(int count, char** words) {
  const std::map<std::string, void (*)()> onStack{
      {"variables", variables<20>},
      {"large frame", variables<5003>},
      {"red zone", redZone},
      {"over-aligned", overAligned},
      {"spills", spills},
      {"arguments", arguments},
      {"alloca", allocated},
      {"variable length", variableLength},
      {"tail call", tailCall},
      {"exception", [] { catching([] { throw std::runtime_error("left"); }); }},
      {"library's exception", [] { catching([] { std::ignore = std::string().at(1); }); }},
      {"longjmp", [] { jumping([] { siglongjmp(landing, 1); }); }},
      {"jump from an alternate stack", [] { jumping(raiseOnAlternateStack); }},
      {"jump from a handler", [] { jumping([] { std::ignore = std::raise(SIGUSR1); }); }},
  };
  std::ignore = std::signal(SIGUSR1, jump);
  const std::string name = count > 1 ? words[1] : "";
  const auto run = [&] {
    if (name == "inlined") {
      countAfterInlined(static_cast<const char*>(__builtin_frame_address(0)));
    } else if (name.starts_with("registers")) {
      countRegistersAfter(name == "registers" ? loadRegister : loadRegisterAndCall);
    } else {
      countAfter(onStack.at(name));
    }
  };
  // A new thread's stack has no history.
  std::thread(run).join();
  std::printf("%d\n", static_cast<int>(sink));
}
