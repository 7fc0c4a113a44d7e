// Calls stat64 and socketcall through `int 0x80`, which leads to the i386 table from code of
// either width. Looks at the file "present" and connects to the Unix socket "absent".

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#define I386_SOCKETCALL 102
#define I386_STAT64 195
#define SOCKETCALL_CONNECT 3

#ifdef __x86_64__
// The kernel ignores the upper halves of the registers, so a monitor must too.
#define UPPER_HALF 0x5a5a5a5a00000000
#define CLOBBERED "memory", "r8", "r9", "r10", "r11"
#else
#define UPPER_HALF 0
#define CLOBBERED "memory"
#endif

struct LowMemory {
  char name[16];
  char facts[128];
  struct sockaddr_un address;
  uint32_t arguments[3];
};

static int enterGate(int number, uintptr_t first, uintptr_t second) {
  int result;
  __asm__ volatile("int $0x80"
                   : "=a"(result)
                   : "a"(number), "b"(first | UPPER_HALF), "c"(second | UPPER_HALF)
                   : CLOBBERED);
  return result;
}

static void report(const char* call, int result) {
  printf("%s %s\n", call, result < 0 ? strerrorname_np(-result) : "ok");
}

int main(void) {
  struct LowMemory* low = mmap(NULL, sizeof *low, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  if (low == MAP_FAILED) {
    return 1;
  }
  *low = (struct LowMemory){
      .name = "present",
      .address = {AF_UNIX, "absent"},
      .arguments = {socket(AF_UNIX, SOCK_STREAM, 0), (uintptr_t)&low->address, sizeof low->address},
  };
  report("stat64", enterGate(I386_STAT64, (uintptr_t)low->name, (uintptr_t)low->facts));
  report("connect", enterGate(I386_SOCKETCALL, SOCKETCALL_CONNECT, (uintptr_t)low->arguments));
  return 0;
}
