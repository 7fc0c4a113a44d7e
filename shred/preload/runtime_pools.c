#include "runtime_pools.h"

#include "supervisor_link.h"
#include "symbols.h"

// PyMemAllocatorDomain and PyMemAllocatorEx, of Python's C interface.
enum PythonDomain { RawDomain, MemoryDomain, ObjectDomain };
struct PythonAllocator {
  void* contextAndFunctions[5];
};

// What PYTHONMALLOC=malloc does: all domains use the raw one's functions. That is safe only before
// the first block, and a free-threaded build finds its objects through its own allocator.
static void switchPython(const struct SymbolTable* table) {
  static const struct link_map* seen;
  void (*get)(enum PythonDomain, struct PythonAllocator*) =
      findFunction(table, "PyMem_GetAllocator");
  if (get == NULL || seen == table->object) {
    return;
  }
  seen = table->object;
  void (*set)(enum PythonDomain, struct PythonAllocator*) =
      findFunction(table, "PyMem_SetAllocator");
  int (*isInitialized)(void) = findFunction(table, "Py_IsInitialized");
  if (board->switchesPython && set != NULL && isInitialized != NULL && isInitialized() == 0 &&
      findFunction(table, "_Py_MergeZeroLocalRefcount") == NULL) {
    struct PythonAllocator raw;
    get(RawDomain, &raw);
    set(MemoryDomain, &raw);
    set(ObjectDomain, &raw);
  }
}

void switchPythonAtStart(void) {
  for (const struct link_map* object = _r_debug.r_map; object != NULL; object = object->l_next) {
    const struct SymbolTable table = symbolsOf(object);
    switchPython(&table);
  }
}

void meetRuntimes(unsigned long long newObjects) {
  // These only spare the supervisor a look at every library; it decides for itself.
  static const char kNames[][28] = {"php_module_startup", "JNI_CreateJavaVM", "_cgo_topofstack",
                                    "node_module_register", "_Py_MergeZeroLocalRefcount"};
  const struct link_map* object = _r_debug.r_map;
  while (object->l_next != NULL) {
    object = object->l_next;
  }
  for (; object != NULL && newObjects > 0; object = object->l_prev, --newObjects) {
    const struct SymbolTable table = symbolsOf(object);
    switchPython(&table);
    for (size_t i = 0; i < sizeof kNames / sizeof *kNames; ++i) {
      if (nextDefinition(&table, kNames[i], NULL) != NULL) {
        askSupervisor(ShredNewLibrary, object->l_ld, 1);
      }
    }
  }
}
