#include "redirection.h"

#include <string.h>

#include "rebinding.h"
#include "supervisor_link.h"
#include "ways_back.h"

// Enough for the C libraries of all sixteen namespaces beside each of the other allocators.
enum { MostAllocators = 24, MostRoutes = 256, MostRoutesOfOne = 80 };

struct Route {
  struct Allocator* allocator;  // null if the route is free
  const struct WayBack* way;
  AnyFunction original;
};

static struct Allocator allocators[MostAllocators];
static struct Route routes[MostRoutes];

// A function pointer has no room for an argument, so each route has an entry of its own.
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f

__attribute__((noinline)) static uintptr_t follow(PARAMETERS, const struct Route* route) {
  uintptr_t arguments[MostArguments] = {a, b, c, d, e, f};
  return takeWayBack(route->way, route->allocator, route->original, arguments);
}

// clang-format off
#define SIXTEEN(each, n)                                                                  \
  each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) \
  each(n##8) each(n##9) each(n##a) each(n##b) each(n##c) each(n##d) each(n##e) each(n##f)
#define ALL_ROUTES(each)                                                      \
  SIXTEEN(each, 0x0) SIXTEEN(each, 0x1) SIXTEEN(each, 0x2) SIXTEEN(each, 0x3) \
  SIXTEEN(each, 0x4) SIXTEEN(each, 0x5) SIXTEEN(each, 0x6) SIXTEEN(each, 0x7) \
  SIXTEEN(each, 0x8) SIXTEEN(each, 0x9) SIXTEEN(each, 0xa) SIXTEEN(each, 0xb) \
  SIXTEEN(each, 0xc) SIXTEEN(each, 0xd) SIXTEEN(each, 0xe) SIXTEEN(each, 0xf)
#define DEFINE_ENTRY(n) \
  static uintptr_t entry##n(PARAMETERS) { return follow(a, b, c, d, e, f, &routes[n]); }
#define RETURN_ENTRY(n) case n: return entry##n;

ALL_ROUTES(DEFINE_ENTRY)

// Not a table, which every start would have to relocate.
static AnyFunction entryOf(size_t route) {
  switch (route) { ALL_ROUTES(RETURN_ENTRY) default: return NULL; }
}
// clang-format on

struct Search {
  const struct Rebinding* preferred;
  size_t preferredCount;
  enum Redirection outcome;
};

static void release(struct Allocator* allocator) {
  for (size_t i = 0; i < MostRoutes; ++i) {
    if (routes[i].allocator == allocator) {
      routes[i].allocator = NULL;
    }
  }
  allocator->object = NULL;
}

// An object that has been unloaded gives up its place, though the new one may have its address.
static struct Allocator* findPlace(const struct link_map* newcomer) {
  for (struct Allocator* each = allocators; each < allocators + MostAllocators; ++each) {
    if (each->object != NULL &&
        (each->object == newcomer || objectAt(each->free) != each->object)) {
      release(each);
    }
    if (each->object == NULL) {
      return each;
    }
  }
  return NULL;
}

// Null if there is no route left.
static void* findReplacement(const struct Search* search, struct Route route) {
  for (size_t i = 0; i < search->preferredCount; ++i) {
    const struct Rebinding* own = &search->preferred[i];
    if (own->original == (void*)route.original && strcmp(own->name, route.way->name) == 0) {
      return own->replacement;
    }
  }
  for (size_t i = 0; i < MostRoutes; ++i) {
    if (routes[i].allocator == NULL) {
      routes[i] = route;
      return entryOf(i);
    }
  }
  return NULL;
}

static bool redirect(const struct Search* search, const struct SymbolTable* table,
                     const struct Allocator* found) {
  struct Allocator* allocator = findPlace(table->object);
  if (allocator == NULL) {
    return false;
  }
  *allocator = *found;
  struct Rebinding changes[MostRoutesOfOne];
  size_t count = 0;
  const struct WayBack* way = NULL;
  for (size_t i = 0; (way = wayBack(i)) != NULL && count < MostRoutesOfOne; ++i) {
    void* original = appliesTo(way, allocator) ? findFunction(table, way->name) : NULL;
    if (original != NULL) {
      void* replacement = findReplacement(search, (struct Route){allocator, way, original});
      if (replacement == NULL) {
        return false;
      }
      changes[count++] = (struct Rebinding){way->name, original, replacement};
    }
  }
  return rebind(table, changes, count);
}

static void searchNamespace(struct Search* search, const struct link_map* object) {
  for (; object != NULL; object = object->l_next) {
    if (objectAt(object->l_ld) != object) {
      continue;
    }
    const struct SymbolTable table = symbolsOf(object);
    struct Allocator found;
    if (describeAllocator(&table, &found) && objectAt(found.free) == object) {
      const bool isDone = redirect(search, &table, &found);
      search->outcome = isDone && search->outcome != NotRedirected ? Redirected : NotRedirected;
    }
  }
}

// dl_iterate_phdr(3) lists only one namespace, but it holds the lock on all of their lists.
static int searchAll(struct dl_phdr_info* info, size_t size, void* search) {
  (void)info;
  (void)size;
  const struct r_debug_extended* space = (const struct r_debug_extended*)&_r_debug;
  __asm__("" : "+r"(space));  // the compiler knows only of the structure's first version
  for (; space != NULL; space = space->base.r_version >= 2 ? space->r_next : NULL) {
    searchNamespace(search, space->base.r_map);
  }
  return 1;
}

enum Redirection redirectAllocators(const struct Rebinding* preferred, size_t count) {
  struct Search search = {preferred, count, NoneFound};
  dl_iterate_phdr(searchAll, &search);
  if (search.outcome == NotRedirected) {
    askSupervisor(ShredUnreachable, NULL, 0);
  }
  return search.outcome;
}
