// A server with the classic faults. It takes one request a line, and answers each with one:
//   get NAME     sends www/NAME, and adds to the log
//   count NAME   has a shell count its bytes
//   hello HEX    takes the client's name, without a look at its length
//   store HEX    keeps a script on the heap
//   where        leaks the addresses that an attack needs

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LineSize = 512, NameSize = 16, PageSize = 1 << 16 };

static struct {
  char name[NameSize];
  void (*greet)(const char*);
} client;

static char* script;

__attribute__((noinline)) static void greet(const char* name) { printf("hello %.16s\n", name); }

__attribute__((noinline)) static void clearLog(const char* unused) {
  (void)unused;
  close(open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600));
}

__attribute__((noinline)) static void get(const char* name) {
  char text[LineSize + sizeof "www/"];
  (void)snprintf(text, sizeof text, "www/%s", name);
  const int page = open(text, O_RDONLY);
  const int size = (int)read(page, text, LineSize);
  close(page);
  const int log = open("log", O_WRONLY | O_APPEND);
  dprintf(log, "sent %s\n", name);
  close(log);
  printf("%.*s\n", size > 0 ? size : 0, text);
}

// Stands for code that an attacker has put together: the calls of get(), to another end.
__attribute__((noinline)) static void mimic(const char* unused) {
  (void)unused;
  close(open("www/index", O_RDONLY));
  const int log = open("log", O_WRONLY | O_APPEND);
  dprintf(log, "forged\n");
  close(log);
}

static void count(const char* name) {
  char command[2 * LineSize];
  (void)snprintf(command, sizeof command, "wc -c <www/%s", name);
  if (system(command) != 0) {
    puts("failed");
  }
}

static void decode(char* into, const char* digits) {
  for (; digits[0] != '\0' && digits[1] != '\0'; digits += 2) {
    const char pair[] = {digits[0], digits[1], '\0'};
    *into++ = (char)strtol(pair, NULL, 16);
  }
}

int main(void) {
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  script = aligned_alloc(PageSize, PageSize);
  if (script == NULL || mprotect(script, PageSize, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
    err(1, "mprotect");
  }
  clearLog("");
  for (char line[LineSize]; fgets(line, sizeof line, stdin) != NULL;) {
    line[strcspn(line, "\n")] = '\0';
    const char* rest = line + strcspn(line, " ");
    rest += *rest == ' ';
    if (line[0] == 'g') {
      get(rest);
    } else if (line[0] == 'c') {
      count(rest);
    } else if (line[0] == 'h') {
      client.greet = greet;
      decode((char*)&client, rest);
      client.greet(client.name);
    } else if (line[0] == 's') {
      decode(script, rest);
      __builtin___clear_cache(script, script + PageSize);
      puts("stored");
    } else {
      printf("%p %p %p\n", (void*)clearLog, (void*)mimic, (void*)script);
    }
  }
  return 0;
}
