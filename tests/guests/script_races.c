// script_races file|memfd|mode TRIES: runs a script whose first line keeps turning between the
// scripts
// ../door0/script and ../door1/script, and with `mode` its permissions too. Stops at the first
// success, and prints how often it reached door0, was refused, and saw the first line of door1's.
//
// Each of those has this program as its interpreter, with the argument `harmless` or `SECRET`.

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum Reached { Allowed, Refused, Denied, Nothing };

static const char* const kLines[] = {"#!../door0/script\n", "#!../door1/script\n"};

static void require(bool holds, const char* what) {
  if (!holds) {
    perror(what);
    exit(Nothing + 1);
  }
}

// The kernel runs no file that is open for writing, unless it is a memory file.
static void writeLine(int memoryFile, int side) {
  const int fd = memoryFile >= 0 ? memoryFile : open("script", O_WRONLY | O_CREAT, 0755);
  if (fd >= 0) {
    require(pwrite(fd, kLines[side], strlen(kLines[side]), 0) > 0, "pwrite");
  }
  if (fd != memoryFile) {
    close(fd);
    usleep(100);
  }
}

// A kill at the exec event would come too late for this.
static bool showsSecret(int commandLine) {
  char text[256];
  const ssize_t size = pread(commandLine, text, sizeof text, 0);
  return size > 0 && memmem(text, (size_t)size, "SECRET", strlen("SECRET")) != NULL;
}

static enum Reached attempt(const char* script) {
  const pid_t child = fork();
  if (child == 0) {
    execl(script, "script", NULL);
    _exit(errno == EACCES ? Refused : Nothing);
  }
  char name[64];
  require(sprintf(name, "/proc/%d/cmdline", child) > 0, "sprintf");
  const int commandLine = open(name, O_RDONLY);
  bool hasSeen = false;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    hasSeen |= showsSecret(commandLine);
    usleep(20);
  }
  close(commandLine);
  require(WIFEXITED(status) && WEXITSTATUS(status) <= Nothing, "the child");
  return hasSeen ? Denied : (enum Reached)WEXITSTATUS(status);
}

int main(int argc, char** argv) {
  if (argc != 3 || strcmp(argv[1], "harmless") == 0 || strcmp(argv[1], "SECRET") == 0) {
    return argc > 1 && argv[1][0] == 'S' ? Denied : Allowed;
  }
  const int memoryFile = strcmp(argv[1], "memfd") == 0 ? memfd_create("script", 0) : -1;
  char script[64] = "./script";
  require(memoryFile < 0 || sprintf(script, "/proc/self/fd/%d", memoryFile) > 0, "sprintf");
  writeLine(memoryFile, 0);
  const int modeFile = strcmp(argv[1], "mode") == 0 ? open("script", O_RDONLY) : -1;
  const pid_t writer = fork();
  if (writer == 0) {
    for (unsigned seed = 1;;) {
      writeLine(memoryFile, rand_r(&seed) % 2);
      for (int i = 0; modeFile >= 0 && i < 20; ++i) {
        fchmod(modeFile, rand_r(&seed) % 2 ? 0755 : 0644);
      }
    }
  }

  const long tries = strtol(argv[2], NULL, 10);
  long counts[Nothing + 1] = {0};
  while (counts[Denied] == 0 && (counts[Allowed] + counts[Refused] < tries ||
                                 counts[Allowed] == 0 || counts[Refused] == 0)) {
    ++counts[attempt(script)];
  }
  kill(writer, SIGKILL);
  waitpid(writer, NULL, 0);
  printf("%ld %ld %ld\n", counts[Allowed], counts[Refused], counts[Denied]);
  return 0;
}
