// The start of a program whose heap is left alone.

#include "supervisor_link.h"

__attribute__((constructor)) static void start(int argc, char** argv, char** environment) {
  (void)argc;
  (void)argv;
  takeBoard(environment);
}
