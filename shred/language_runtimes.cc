#include "language_runtimes.h"

#include <algorithm>
#include <array>

#include "chaperone/rt_ifc.h"

namespace chaperone::shred {
namespace {

using namespace std::string_view_literals;

constexpr std::array kPythonSwitches{kPythonSwitch};
// Without the second, PHP would ignore memory_limit, and keep what a request leaves behind.
constexpr std::array kPhpSwitches{"USE_ZEND_ALLOC=0"sv, "USE_TRACKED_ALLOC=1"sv};
constexpr std::array kGlibSwitches{"G_SLICE=always-malloc"sv};

struct Signs {
  LanguageRuntime runtime;
  std::string_view landmark;  // a function that it defines, or a section
  std::string_view libraryStart;
  std::string_view libraryPart;
};

// The first match counts.
constexpr std::array<Signs, 8> kRuntimes{{
    {{"free-threaded Python"}, "_Py_MergeZeroLocalRefcount", "libpython3", "t.so"},
    {{"Go", {}, true}, ".go.buildinfo", "libgo.so"},
    {{"Node.js", {}, true}, "node_module_register", "libnode.so"},
    {{"the JVM", {}, true}, "JNI_CreateJavaVM", "libjvm.so"},
    {{"the JVM", {}, true}, "JLI_Launch", "libjli.so"},
    {{"Python", kPythonSwitches}, "Py_Initialize", "libpython3"},
    {{"PHP", kPhpSwitches}, "php_module_startup", "libphp"},
    {{"GLib", kGlibSwitches}, "g_slice_alloc", "libglib-2.0.so"},
}};

}  // namespace

bool isLandmark(std::string_view name) {
  return std::ranges::find(kRuntimes, name, &Signs::landmark) != kRuntimes.end();
}

const LanguageRuntime* findRuntime(const Linkage& linkage) {
  const auto* found = std::ranges::find_if(kRuntimes, [&](const Signs& signs) {
    return std::ranges::find(linkage.landmarks, signs.landmark) != linkage.landmarks.end() ||
           std::ranges::any_of(linkage.libraries, [&](std::string_view path) {
             const std::string_view name = path.substr(path.rfind('/') + 1);
             return name.starts_with(signs.libraryStart) &&
                    name.find(signs.libraryPart) != std::string_view::npos;
           });
  });
  return found != kRuntimes.end() ? &found->runtime : nullptr;
}

bool refusesPythonSwitch(const LanguageRuntime& runtime) {
  return &runtime == &kRuntimes.front().runtime;
}

std::string describeMiss(const LanguageRuntime& runtime) {
  return fillIn(
      "{} has a heap of its own, and no switch to use malloc: what this program drops stays there "
      "until the pages are released{}",
      {toText(runtime.name),
       runtime.collectsGarbage ? ", and a stack that runs its code is not swept" : ""});
}

}  // namespace chaperone::shred
