// Exceptions through spilled frames, out of a signal handler and across threads.

#include <pthread.h>

#include <csignal>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>

namespace {

struct Counted {
  int& count;
  ~Counted() { ++count; }
};

template <class Action>
[[gnu::noinline]] int below(int depth, int& destroyed, Action action) {
  const Counted counted{destroyed};
  if (depth == 0) {
    action();
    return 0;
  }
  try {
    return below(depth - 1, destroyed, action) + depth;
  } catch (const std::range_error&) {
    if (depth % 16 == 0) {
      throw std::logic_error("converted at " + std::to_string(depth));
    }
    throw;
  }
}

void* inThread(void* result) {
  int destroyed = 0;
  try {
    below(30, destroyed, [] { throw std::runtime_error("from a thread"); });
  } catch (...) {
    *static_cast<std::exception_ptr*>(result) = std::current_exception();
  }
  try {
    below(30, destroyed, [] { pthread_exit(nullptr); });
  } catch (...) {
    std::cout << "thread unwound " << destroyed << '\n';
    throw;
  }
  return nullptr;
}

template <class Action>
void attempt(Action action) {
  int destroyed = 0;
  try {
    action(destroyed);
  } catch (const std::exception& error) {
    std::cout << error.what() << ' ' << destroyed << ' ' << below(40, destroyed, [] {}) << '\n';
  }
}

}  // namespace

int main() {
  for (int depth = 0; depth < 40; depth += 3) {
    attempt(
        [&](int& destroyed) { below(depth, destroyed, [] { throw std::range_error("plain"); }); });
  }

  std::signal(SIGSEGV, [](int) { throw std::runtime_error("from a handler"); });
  attempt([](int& destroyed) {
    below(25, destroyed, [] {
      int* volatile nowhere = nullptr;
      *nowhere = 1;  // NOLINT(clang-analyzer-core.NullDereference)
    });
  });

  std::exception_ptr caught;
  pthread_t thread{};
  pthread_create(&thread, nullptr, inThread, &caught);
  pthread_join(thread, nullptr);
  attempt([&](int&) { std::rethrow_exception(caught); });
  std::cout << std::stod("2.5e3") << ' ' << 1.0L / 7 << '\n';
  return 5;
}
