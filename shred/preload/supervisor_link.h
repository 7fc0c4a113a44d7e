#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol.h"

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

// All zeros until takeBoard(), and where there is no supervisor.
extern struct ShredBoard* board __attribute__((visibility("hidden")));

// Finds the board, and removes the supervisor's entries from the environment.
void takeBoard(char** environment);

// Returns the answer, which is 0 if the supervisor gave none.
uint32_t askSupervisor(enum ShredRequestKind kind, const void* begin, size_t size);

static inline bool hasEverLent(void) {
  return __atomic_load_n(&board->loanVersion, __ATOMIC_RELAXED) != 0;
}

// False if the kernel surely reads none of these bytes. Only the supervisor can tell more.
bool mayBeLent(const void* begin, size_t size);
