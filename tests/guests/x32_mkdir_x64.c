// Tries to make the directory "made" through the x32 table, which shares x86-64's audit arch.

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
  puts(syscall(__X32_SYSCALL_BIT | SYS_mkdir, "made", 0700) < 0 ? strerrorname_np(errno) : "ok");
  return 0;
}
