// Prints the numbers in the emulator's call table: a line for 32-bit programs, then one for 64.
// With an argument, prints the guest's number for each of the host's errors instead.

#include <cstdio>
#include <cstring>

#include "ghost-emu/kernel/guest_thread.h"

int main(int argc, char** /*argv*/) {
  constexpr int kAboveAll = 1024;
  if (argc > 1) {
    for (int error = 1; error < kAboveAll; ++error) {
      if (const char* name = ::strerrorname_np(error)) {
        std::printf("%s %d\n", name, chaperone::ghost::guestErrno(error));
      }
    }
    return 0;
  }
  for (const bool is64 : {false, true}) {
    for (std::size_t number = 0; number < kAboveAll; ++number) {
      if (chaperone::ghost::hasCall(is64, number)) {
        std::printf("%zu ", number);
      }
    }
    std::puts("");
  }
}
