#pragma once

#ifdef __cplusplus
#include <cstddef>
extern "C" {
#else
#include <stddef.h>
#endif

struct Rebinding;

enum Redirection { NoneFound, Redirected, NotRedirected };

// Makes every allocator in this process clear the blocks that go back to it, whoever calls it and
// by whichever name. Those that already do are left alone. `preferred` are the caller's own
// replacements for some of the functions.
enum Redirection redirectAllocators(const struct Rebinding* preferred, size_t count);

#ifdef __cplusplus
}
#endif
