// Reads one system call a line: its number, then its arguments. Makes them all, with no other call
// in between, and prints each result or -errno.
//
// An argument is an integer, `x` and the hexadecimal bytes that it points to, or `[ ARGUMENT... ]`
// for a pointer to words.

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MaxCalls = 20000, MaxWords = 16 };

static long calls[MaxCalls][MaxWords];

static long parseBytes(const char* digits) {
  const size_t size = strlen(digits) / 2;
  char* bytes = calloc(size + 1, 1);
  for (size_t i = 0; i < size; ++i) {
    bytes[i] = (char)strtol((char[]){digits[2 * i], digits[(2 * i) + 1], 0}, NULL, 16);
  }
  return (long)bytes;
}

static long parseWords(char** rest, long* words) {
  size_t count = 0;
  for (const char* token; (token = strtok_r(NULL, " \n", rest)) != NULL && *token != ']';) {
    if (*token == '[') {
      words[count++] = parseWords(rest, calloc(MaxWords, sizeof(long)));
    } else {
      words[count++] = *token == 'x' ? parseBytes(token + 1) : (long)strtoll(token, NULL, 0);
    }
  }
  return (long)words;
}

int main(void) {
  static char line[1 << 16];
  size_t count = 0;
  while (count < MaxCalls && fgets(line, sizeof line, stdin) != NULL) {
    char* rest = line;
    parseWords(&rest, calls[count++]);
  }
  for (size_t i = 0; i < count; ++i) {
    long* call = calls[i];
    const long result = syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
    call[0] = result == -1 ? -errno : result;
  }
  for (size_t i = 0; i < count; ++i) {
    printf("%ld\n", calls[i][0]);
  }
  return 0;
}
