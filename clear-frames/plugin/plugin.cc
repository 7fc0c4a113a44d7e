// A GCC plug-in that has each function clear its frame as it returns. docs/clear-frames.md is the
// guide.

#include "machine.h"
#include "passes.h"

// After GCC's other headers.
#include <plugin-version.h>

int plugin_is_GPL_compatible;  // NOLINT(readability-identifier-naming): GCC looks for this name

namespace {

void beginUnit(void* /*event*/, void* /*own*/) {
  if (!clear_frames::isSupported()) {
    fatal_error(UNKNOWN_LOCATION, "chaperone-clear-frames covers only 64-bit code");
  }
  flag_stack_usage_info = true;
}

void addPass(const char* plugin, opt_pass* pass, const char* before) {
  register_pass_info info{pass, before, 1, PASS_POS_INSERT_BEFORE};
  register_callback(plugin, PLUGIN_PASS_MANAGER_SETUP, nullptr, &info);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
int plugin_init(plugin_name_args* plugin, plugin_gcc_version* version) {
  if (!plugin_default_version_check(version, &gcc_version)) {
    error(
        "chaperone-clear-frames was built for another build of GCC (%s of %s) than this one (%s "
        "of %s); use that compiler, or rebuild Chaperone",
        gcc_version.basever, gcc_version.datestamp, version->basever, version->datestamp);
    return 1;
  }
  register_callback(plugin->base_name, PLUGIN_START_UNIT, beginUnit, nullptr);
  addPass(plugin->base_name, clear_frames::makeInliningPass(), "cfg");
  addPass(plugin->base_name, clear_frames::makeDynamicPass(), "optimized");
  addPass(plugin->base_name, clear_frames::makeFramePass(), "alignments");
  return 0;
}
